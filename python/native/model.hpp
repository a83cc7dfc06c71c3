#pragma once

#include <array>
#include <mutex>
#include <set>

#include "base/json.hpp"
#include "formats/model_file.hpp"
#include "session/session.hpp"

namespace vkfuse::python {

// What Python will warn of or log.
struct News {
  Names warnings;
  Names notes;
};

// A Session as Python's needs it: for any thread, and for arrays of nearly the right type. It never touches
// the interpreter.
class Model {
 public:
  using Outputs = std::vector<std::shared_ptr<Tensor>>;  // in the graph's order

  // Compiles at once if the shapes are fixed or have ranges.
  Model(std::shared_ptr<const Target> target, ModelFile file, const Options& options, News& news);

  const Target& target() const { return *target_; }
  const Graph& graph() const { return session_.graph(); }
  const Names& output_names() const { return session_.output_names(); }

  Outputs run(const Tensors& given, News& news);
  // With no inputs, these two make them up.
  Json profile(const std::optional<Tensors>& given, size_t runs, News& news);
  Json verify(const std::optional<Tensors>& given, const Tensors& expected, std::optional<double> tolerance,
              News& news);

  Tensors state();
  void set_state(const Tensors& values, News& news);
  void reset();

  // What changes as it runs: the compilations, the promotions and the outputs' types.
  Json status();

 private:
  std::unique_lock<std::mutex> lock();
  Tensors fitted(const Tensors& given, News& news, bool are_all = true);
  Tensors fitted_or_random(const std::optional<Tensors>& given, News& news);
  Outputs room_for(const std::vector<Port>& ports);
  void tell_of_compilation(News& news);
  void tell_once(Names& list, std::string text);

  std::shared_ptr<const Target> target_;
  Options options_;
  Names dropped_inputs_;
  Session session_;
  std::mutex mutex_;
  // Fresh pages cost more than a small model's run, so outputs that Python has let go of are used again. In a
  // loop it still holds the last ones.
  std::array<Outputs, 2> lent_;
  size_t compilations_told_ = 0;
  std::set<std::string> told_;
};

}  // namespace vkfuse::python
