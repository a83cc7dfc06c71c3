#include "tune/precision_search.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "graph/schema.hpp"
#include "session/binding.hpp"
#include "tune/harmless.hpp"
#include "tune/sliced_error.hpp"

namespace vkfuse {
namespace {

class PrecisionSearcher {
 public:
  PrecisionSearcher(const Target& target, const Graph& open, const Options& options,
                    const std::vector<Tensors>& inputs, double tolerance,
                    const std::function<void(size_t, size_t)>& progress)
      : target_(target),
        open_(open),
        options_(options),
        inputs_(inputs),
        tolerance_(tolerance),
        progress_(progress) {
    Options wide = options;
    wide.set("precision", "fp32");
    Session session(target, open, wide);
    for (const Tensors& set : inputs) answers_.push_back(session.run(set));
    for (const Work::Part& part : session.work({}).parts) find_layers(part.model->graph());
  }

  PrecisionSearch run() {
    Layers all(layers_.size());
    std::iota(all.begin(), all.end(), 0);
    const double before = error_with_halves_in(all);
    const Layers halved = harmless_layers(all, before, tolerance_,
                                          std::bind_front(&PrecisionSearcher::error_with_halves_in, this));
    PrecisionSearch found{
        .layers = all.size(), .error_before = before, .error_after = error_with_halves_in(halved)};
    if (found.error_after > tolerance_)
      invalid("the outputs are off by {:.1e} even with every layer in fp32, so give a larger tolerance",
              found.error_after);
    std::set<std::string> kept(widened_.begin(), widened_.end());
    std::ranges::copy(labels_outside(halved), std::inserter(kept, kept.end()));
    found.kept = {kept.begin(), kept.end()};
    found.kept_layers =
        std::ranges::count_if(layers_, [&](const Names& layer) { return kept.contains(layer[0]); });
    return found;
  }

 private:
  // A layer is an anchor with the work that follows it, or elementwise work alone.
  void find_layers(const Graph& optimized) {
    for (const Node& unit : optimized.nodes) {
      if (!unit.is_group() && schema_of(unit.op).kind == OpKind::view) continue;
      Names& labels = layers_.emplace_back();
      for (const Node& node : open_groups({unit}))
        std::ranges::copy(node.sources(), std::back_inserter(labels));
    }
  }

  Names labels_outside(const Layers& halved) const {
    Names labels;
    for (size_t i = 0; i < layers_.size(); ++i) {
      if (std::ranges::count(halved, i) == 0)
        labels.insert(labels.end(), layers_[i].begin(), layers_[i].end());
    }
    return labels;
  }

  double error_with_halves_in(const Layers& halved) {
    progress_(trials_, std::max(trials_ + 2, layers_.size()));
    ++trials_;
    Graph graph = open_;
    keep_labels_in_fp32(graph, labels_outside(halved));
    // The last trial holds its weights on the device until this one shares them.
    auto session = std::make_unique<Session>(target_, std::move(graph), options_);
    double worst = 0;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      for (const auto& [name, got] : session->run(inputs_[i]))
        worst = std::max(worst, sliced_error(got, answers_[i].at(name)));
    }
    widened_.clear();
    for (const Work::Part& part : session->work({}).parts)
      std::ranges::copy(widened_nodes(part.model->graph(), part.model->promoted()),
                        std::back_inserter(widened_));
    last_trial_ = std::move(session);
    return worst;
  }

  const Target& target_;
  const Graph& open_;
  const Options& options_;
  const std::vector<Tensors>& inputs_;
  double tolerance_;
  const std::function<void(size_t, size_t)>& progress_;
  std::vector<Tensors> answers_;
  std::vector<Names> layers_;
  std::unique_ptr<Session> last_trial_;
  Names widened_;  // in the last trial
  size_t trials_ = 0;
};

}  // namespace

PrecisionSearch search_precision(const Target& target, const Graph& open, const Options& options,
                                 const std::vector<Tensors>& inputs, double tolerance,
                                 const std::function<void(size_t, size_t)>& progress) {
  return PrecisionSearcher(target, open, options, inputs, tolerance, progress).run();
}

}  // namespace vkfuse
