#include "tune/precision_search.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "graph/schema.hpp"
#include "session/binding.hpp"
#include "tune/sliced_error.hpp"

namespace vkfuse {
namespace {

// Of the tolerance: layers that together cause less are not told apart.
constexpr double kNegligible = 0.25;
constexpr size_t kMostSingleTrials = 32;

using Layers = std::vector<size_t>;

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
    find_layers(session.latest()->graph());
  }

  PrecisionSearch run() {
    Layers all(layers_.size());
    std::iota(all.begin(), all.end(), 0);
    const double before = error_with_halves_in(all);
    const Layers halved = before <= tolerance_ ? all : choose(all, before);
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
    widened_ = widened_nodes(session->latest()->graph(), session->latest()->promoted());
    last_trial_ = std::move(session);
    return worst;
  }

  // Halves each block until its error is small, and shares that among its layers.
  void blame(const Layers& block, double error, std::vector<double>& shares) {
    if (block.size() == 1 || error <= kNegligible * tolerance_) {
      for (const size_t layer : block) shares[layer] = error / std::sqrt(static_cast<double>(block.size()));
      return;
    }
    const auto middle = block.begin() + std::ssize(block) / 2;
    for (const Layers& half : {Layers(block.begin(), middle), Layers(middle, block.end())})
      blame(half, error_with_halves_in(half), shares);
  }

  // The longest run of the most harmless layers that passes, and then any single other one that does.
  Layers choose(Layers order, double error) {
    std::vector<double> shares(order.size());
    blame(order, error, shares);
    std::ranges::stable_sort(order, {}, [&](size_t layer) { return shares[layer]; });
    ptrdiff_t passing = 0;
    for (ptrdiff_t failing = std::ssize(order); failing - passing > 1;) {
      const ptrdiff_t middle = (passing + failing) / 2;
      (error_with_halves_in({order.begin(), order.begin() + middle}) <= tolerance_ ? passing : failing) =
          middle;
    }
    Layers halved(order.begin(), order.begin() + passing);
    for (size_t next = passing + 1;
         next < std::min(order.size(), passing + 1 + kMostSingleTrials) && shares[order[next]] <= tolerance_;
         ++next) {
      halved.push_back(order[next]);
      if (error_with_halves_in(halved) > tolerance_) halved.pop_back();
    }
    return halved;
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
