#include "verify/verifier.hpp"

#include <algorithm>
#include <limits>
#include <unordered_set>

#include "base/error.hpp"
#include "graph/schema.hpp"
#include "reference/flips.hpp"
#include "reference/reference.hpp"

namespace vkfuse {
namespace {

constexpr double kHalfRounding = 0x1p-11;
constexpr size_t kSuggestedKernels = 3;

// Whether the reference would do just the same arithmetic for both, so that running it again is a waste.
bool same_computation(const Graph& a, const Graph& b) {
  const auto same_node = [&](const Node& x, const Node& y) {
    return x.op == y.op && x.inputs == y.inputs && x.outputs == y.outputs && x.attrs == y.attrs;
  };
  const auto is_in_a = [&](const auto& constant) {
    const Tensor* before = a.constant(constant.first);
    return before != nullptr && *before == constant.second;
  };
  const std::vector<Node> first = open_groups(a.nodes);
  const std::vector<Node> second = open_groups(b.nodes);
  return a.outputs == b.outputs &&
         std::equal(first.begin(), first.end(), second.begin(), second.end(), same_node) &&
         std::all_of(b.constants.begin(), b.constants.end(), is_in_a);
}

// The reference's value of everything that a step stores.
Tensors stored_values(const Graph& graph, const Plan& plan, const Tensors& inputs) {
  std::unordered_set<std::string> stored;
  for (const Step* step : plan.steps()) {
    for (const Placed& output : step->outputs) stored.insert(output.name);
  }
  Tensors values;
  interpret(graph, graph.nodes, inputs, graph.outputs,
            [&](const Node&, const std::string& name, const Tensor& value) {
              if (stored.contains(name)) values.emplace(name, value);
            });
  return values;
}

// The graph's outputs, and all the codes on the way to them.
Tensors interpret_noting(const Graph& graph, const Tensors& inputs, Tensors& codes) {
  return interpret(graph, graph.nodes, inputs, graph.outputs,
                   [&](const Node&, const std::string& name, const Tensor& value) {
                     if (can_flip(value.type())) codes.emplace(name, value);
                   });
}

// The graph's outputs, if it takes over those of `codes` that differ from its own by flips alone.
Tensors interpret_following(const Graph& graph, const Tensors& inputs, const Tensors& codes, int64_t& flips) {
  flips = 0;
  return interpret(graph, graph.nodes, inputs, graph.outputs,
                   [&](const Node&, const std::string& name, Tensor& value) {
                     const auto other = codes.find(name);
                     const int64_t count = other == codes.end() ? 0 : count_flips(value, other->second);
                     if (count > 0) value = other->second;
                     flips += count;
                   });
}

bool overflows(const Placed& output, const Tensors& truth) {
  const auto found = truth.find(output.name);
  return output.layout.storage == Storage::f16 && found != truth.end() &&
         range_of(found->second).magnitude() > kLargestHalf;
}

bool computes_halves(const Node& node, const Graph& graph) {
  return schema_of(node.op).kind != OpKind::view &&
         std::any_of(node.outputs.begin(), node.outputs.end(), [&](const std::string& value) {
           return !value.empty() && is_float(graph.type_of(value).dtype) &&
                  size_of(graph.type_of(value).dtype) == 2;
         });
}

// A check of several values shows the one that is furthest beyond its own tolerance.
void include(Check& check, const Difference& difference, double tolerance) {
  const auto badness = [](double error, double limit) { return error == 0 ? 0 : error / limit; };
  if (check.difference.value.empty() ||
      badness(difference.error, tolerance) > badness(check.difference.error, check.tolerance)) {
    check.difference = difference;
    check.tolerance = tolerance;
  }
}

}  // namespace

Tolerances default_tolerances(Precision precision) {
  return precision == Precision::fp16 ? Tolerances{.kernel = 1e-2, .model = 1e-1} : Tolerances{};
}

std::unordered_set<std::string> rounded_to_halves(const Graph& graph) {
  std::unordered_set<std::string> rounded;
  const auto is_rounded = [&](const std::string& value) { return !value.empty() && rounded.contains(value); };
  for (const Node& node : open_groups(graph.nodes)) {
    if (computes_halves(node, graph) || std::any_of(node.inputs.begin(), node.inputs.end(), is_rounded))
      rounded.insert(node.outputs.begin(), node.outputs.end());
  }
  return rounded;
}

std::string_view name_of(CheckKind kind) {
  switch (kind) {
    case CheckKind::pass: return "pass";
    case CheckKind::kernel: return "kernel";
    case CheckKind::output: return "output";
    case CheckKind::expected: break;
  }
  return "expected";
}

Judge::Judge(const Graph& graph, const std::vector<Node>& nodes, const Tensors& inputs,
             const Tensors& results)
    : slices_(graph, nodes, inputs, results),
      make_jumps_([&graph, &nodes, inputs, results] { return Jumps(graph, nodes, inputs, results); }) {}

void Judge::judge(Check& check, const std::string& name, const Tensors& got, const Tensor& want,
                  double tolerance) {
  if (!got.contains(name)) return include(check, missing(name), tolerance);
  Tensor value = got.at(name);
  if (compare(name, value, want).error > tolerance) {
    if (!jumps_) jumps_ = make_jumps_();
    const Jumps::Judgement judgement = jumps_->judge(name, value, want, tolerance);
    check.at_jumps += judgement.excused;
    value = judgement.mended;
  }
  include(check, slices_.judge(name, value, want, tolerance), tolerance);
}

Verifier::Verifier(const Graph& loaded, Tensors inputs, const Tolerances& tolerances,
                   const Tolerances& for_halves)
    : loaded_(std::make_unique<Graph>(loaded)),
      inputs_(std::move(inputs)),
      tolerances_(tolerances),
      for_halves_(for_halves),
      in_halves_(rounded_to_halves(loaded)),
      reference_(interpret_noting(loaded, inputs_, codes_)),
      judge_(*loaded_, loaded_->nodes, inputs_, reference_),
      last_graph_(loaded),
      last_outputs_(reference_) {}

void Verifier::check_pass(const std::string& name, const Graph& after) {
  if (!same_computation(last_graph_, after))
    last_outputs_ = interpret_following(after, inputs_, codes_, flips_);
  last_graph_ = after;
  check_outputs({.kind = CheckKind::pass, .name = name, .at_jumps = flips_}, last_outputs_, reference_);
}

void Verifier::check_outputs(Check check, const Tensors& got, const Tensors& want) {
  for (const auto& [name, wanted] : want) {
    const Tolerances& limits = in_halves_.contains(name) ? for_halves_ : tolerances_;
    const double tolerance = check.kind == CheckKind::pass ? limits.pass : limits.model;
    judge_.judge(check, name, got, wanted, tolerance);
  }
  checks_.push_back(std::move(check));
}

void Verifier::check_device(const Graph& graph, LoadedPlan& runner) {
  const Plan& plan = runner.plan();
  const Tensors truth = stored_values(graph, plan, inputs_);
  size_t index = 0;
  Tensors codes;
  runner.observe(inputs_, [&](const Step& step, const Tensors& inputs, const Tensors& outputs) {
    const std::string name = fmt::format("{} {}", index++, plan.shaders[step.shader].name);
    if (!step.outputs.empty()) check_step(graph, name, step, inputs, outputs, truth);
    for (const auto& [value, got] : outputs) {
      if (codes_.contains(value)) codes.emplace(value, got);
    }
  });
  flips_ = 0;
  const auto is_same = [&](const auto& own) { return own.second == codes_.at(own.first); };
  if (!std::ranges::all_of(codes, is_same))
    reference_ = interpret_following(*loaded_, inputs_, codes, flips_);
  // The recording itself, since a missing barrier cannot show while steps run one at a time.
  last_outputs_ = runner.run(inputs_);
  for (const auto& [name, want] : reference_) {
    check_outputs({.kind = CheckKind::output, .name = name, .at_jumps = flips_}, last_outputs_,
                  {{name, want}});
  }
}

void Verifier::add_checks(const Verifier& stage, size_t number) {
  for (const Check& check : stage.checks_)
    checks_.emplace_back(check).name = fmt::format("stage {}: {}", number, check.name);
}

void Verifier::check_session(const Tensors& outputs, std::string_view note) {
  last_outputs_ = outputs;
  for (const auto& [name, got] : outputs)
    check_outputs({CheckKind::output, name + std::string(note)}, outputs, {{name, reference_.at(name)}});
}

void Verifier::check_step(const Graph& graph, const std::string& name, const Step& step,
                          const Tensors& inputs, const Tensors& outputs, const Tensors& truth) {
  Check check{.kind = CheckKind::kernel, .name = name, .nodes = sources_of(step)};
  bool halves = false;
  for (const Node& node : step.nodes) {
    halves = halves || computes_halves(node, graph);
    if (node.keep_fp32)
      for (const std::string& source : node.sources()) kept_.insert(source);
  }
  const double tolerance = (halves ? for_halves_ : tolerances_).kernel;
  Names wanted;
  Tensors true_outputs;
  for (const Placed& output : step.outputs) {
    wanted.push_back(output.name);
    if (truth.contains(output.name)) true_outputs.emplace(output.name, truth.at(output.name));
    check.overflows = check.overflows || overflows(output, truth);
  }
  const Tensors results = interpret(graph, step.nodes, inputs, wanted);
  Judge judge(graph, step.nodes, inputs, results);
  for (const auto& [value, want] : results) judge.judge(check, value, outputs, want, tolerance);
  if (!true_outputs.empty()) check.drift = compare(outputs, true_outputs);
  checks_.push_back(std::move(check));
  note_growth(step);
}

void Verifier::note_growth(const Step& step) {
  const size_t self = checks_.size() - 1;
  const auto drift_of = [&](size_t check) { return checks_[check].drift.value_or(Difference{}).error; };
  Growth growth;
  double arrived = kHalfRounding;
  for (const Placed& input : step.inputs) {
    const auto producer = producers_.find(input.name);
    if (producer == producers_.end()) continue;
    growth.checks.push_back(producer->second);
    arrived = std::max(arrived, drift_of(producer->second));
  }
  growth.checks.push_back(self);
  growth.factor = drift_of(self) > arrived ? drift_of(self) / arrived : 0;
  growth_.push_back(std::move(growth));
  for (const Placed& output : step.outputs) producers_[output.name] = self;
}

void Verifier::check_expected(const std::string& output, const Tensor& expected) {
  check_outputs({CheckKind::expected, output}, last_outputs_, {{output, expected}});
}

const Check* Verifier::first_failure() const {
  const auto found =
      std::find_if(checks_.begin(), checks_.end(), [](const Check& check) { return !check.passed(); });
  return found == checks_.end() ? nullptr : &*found;
}

const Check* Verifier::first_drift_above(double limit) const {
  const auto found = std::find_if(checks_.begin(), checks_.end(), [&](const Check& check) {
    return check.drift && check.drift->error > limit;
  });
  return found == checks_.end() ? nullptr : &*found;
}

const Check* Verifier::first_drift() const { return first_drift_above(tolerances_.model); }

const Check* Verifier::first_not_finite() const {
  return first_drift_above(std::numeric_limits<double>::max());
}

Names Verifier::fp32_suggestions() const {
  std::vector<size_t> suspects;
  for (size_t i = 0; i < checks_.size(); ++i) {
    const Check& check = checks_[i];
    if (check.kind == CheckKind::kernel && (check.overflows || !check.passed())) suspects.push_back(i);
  }
  if (suspects.empty()) {
    // No kernel is at fault, so some magnify the rounding of their inputs: those inputs need the precision.
    std::vector<Growth> worst = growth_;
    std::stable_sort(worst.begin(), worst.end(),
                     [](const Growth& a, const Growth& b) { return a.factor > b.factor; });
    worst.resize(std::min(worst.size(), kSuggestedKernels));
    for (const Growth& growth : worst) {
      if (growth.factor > 0) suspects.insert(suspects.end(), growth.checks.begin(), growth.checks.end());
    }
  }
  Names nodes;
  std::unordered_set<std::string> seen = kept_;
  for (const size_t suspect : suspects) {
    for (const std::string& node : checks_[suspect].nodes) {
      if (seen.insert(node).second) nodes.push_back(node);
    }
  }
  return nodes;
}

}  // namespace vkfuse
