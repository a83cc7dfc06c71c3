#pragma once

#include "session/loaded_plan.hpp"
#include "verify/jumps.hpp"
#include "verify/slices.hpp"

namespace vkfuse {

struct Tolerances {
  double pass = 1e-3;
  double kernel = 1e-3;
  double model = 1e-3;
};
Tolerances default_tolerances(Precision precision);

// The default for the values of `rounded_to_halves`.
constexpr Tolerances kHalfTolerances{.pass = 1e-1, .kernel = 1e-2, .model = 1e-1};
// The values that the graph itself computes in float16, and all that follow from them.
std::unordered_set<std::string> rounded_to_halves(const Graph& graph);

enum class CheckKind {
  pass,      // the reference after a pass, against the reference on the graph as loaded
  kernel,    // a step, against the reference on the inputs that the step really had
  output,    // the recorded plan, against the reference on the graph as loaded
  expected,  // the last results, against the user's own
};
std::string_view name_of(CheckKind kind);

struct Check {
  CheckKind kind = CheckKind::pass;
  std::string name;
  Difference difference;
  double tolerance = 0;
  int64_t at_jumps = 0;  // elements that differ, but only as `Jumps` excuses, or by flips

  // Of a kernel:
  Names nodes;                      // the user's
  std::optional<Difference> drift;  // from the reference on the graph's inputs: all error so far
  bool overflows = false;           // it stores halves, and its true results exceed their range

  bool passed() const { return difference.error <= tolerance; }
};

// Compares values with what some nodes should give: each slice on its own scale, and less the elements at a
// jump.
class Judge {
 public:
  // `results` are the reference's for `nodes` on `inputs`. The first two must outlive the judge.
  Judge(const Graph& graph, const std::vector<Node>& nodes, const Tensors& inputs, const Tensors& results);

  // Adds the result `name` to the check.
  void judge(Check& check, const std::string& name, const Tensors& got, const Tensor& want, double tolerance);

 private:
  SliceJudge slices_;
  std::function<Jumps()> make_jumps_;  // which copies the graph
  std::optional<Jumps> jumps_;
};

// Follows one graph with types from loading to the device, and collects a check for each link.
class Verifier {
 public:
  Verifier(const Graph& loaded, Tensors inputs, const Tolerances& tolerances,
           const Tolerances& for_halves = kHalfTolerances);

  void check_pass(const std::string& name, const Graph& after);
  // `graph` is the one from which the runner's plan was made.
  void check_device(const Graph& graph, LoadedPlan& runner);
  // The outputs as a session gives them. The note follows each one's name.
  void check_session(const Tensors& outputs, std::string_view note);
  // Those of one stage of a script.
  void add_checks(const Verifier& stage, size_t number);
  void check_expected(const std::string& output, const Tensor& expected);

  // In the order in which they were made.
  const std::vector<Check>& checks() const { return checks_; }
  const Check* first_failure() const;
  // The first kernel whose drift exceeds the model's tolerance, or that first turns a value NaN or infinite.
  const Check* first_drift() const;
  const Check* first_not_finite() const;
  // After a failure in fp16, the user's nodes that are likeliest to mend it by staying in fp32.
  Names fp32_suggestions() const;

 private:
  // What one kernel added to the error that reached it, and the kernels that it came from.
  struct Growth {
    double factor = 0;
    std::vector<size_t> checks;
  };

  void check_step(const Graph& graph, const std::string& name, const Step& step, const Tensors& inputs,
                  const Tensors& outputs, const Tensors& truth);
  void check_outputs(Check check, const Tensors& got, const Tensors& want);
  void note_growth(const Step& step);
  const Check* first_drift_above(double limit) const;

  std::unique_ptr<const Graph> loaded_;
  Tensors inputs_;
  Tolerances tolerances_;
  Tolerances for_halves_;
  std::unordered_set<std::string> in_halves_;  // of the graph as loaded
  Tensors codes_;                              // likewise
  Tensors reference_;                          // the outputs of the graph as loaded
  Judge judge_;
  Graph last_graph_;
  Tensors last_outputs_;
  int64_t flips_ = 0;  // that were taken over on the way to those
  std::vector<Check> checks_;
  std::unordered_map<std::string, size_t> producers_;  // the check of the step that wrote each value
  std::vector<Growth> growth_;
  std::unordered_set<std::string> kept_;  // the user's nodes that are in fp32 already
};

}  // namespace vkfuse
