#include "tune/weight_search.hpp"

#include <algorithm>
#include <numeric>

#include "session/session.hpp"
#include "tune/harmless.hpp"
#include "tune/sliced_error.hpp"

namespace vkfuse {
namespace {

uint64_t bytes_of_constants(const Graph& graph) {
  uint64_t bytes = 0;
  for (const auto& [name, tensor] : graph.constants) bytes += tensor.bytes().size();
  return bytes;
}

class WeightTrials {
 public:
  using Formats = std::vector<WeightFormat>;

  WeightTrials(const Target& target, const Graph& graph, const Options& options,
               const std::vector<Tensors>& inputs)
      : target_(target),
        graph_(graph),
        options_(options),
        inputs_(inputs),
        weights_(narrowable_weights(graph)) {
    Session session(target, graph, options);
    for (const Tensors& set : inputs) answers_.push_back(session.run(set));
  }

  const std::vector<NarrowableWeight>& weights() const { return weights_; }

  double count_of(size_t weight) const {
    return static_cast<double>(graph_.constant(weights_[weight].name)->count());
  }

  Graph graph_with(const Formats& formats) {
    Graph graph = graph_;
    graph.types.clear();
    for (size_t i = 0; i < formats.size(); ++i) {
      if (formats[i] == WeightFormat::as_given) continue;
      const auto [made, is_new] = made_.try_emplace({i, formats[i]});
      if (is_new) made->second = narrowed(*graph_.constant(weights_[i].name), weights_[i], formats[i]);
      substitute(graph, made->second);
    }
    return graph;
  }

  double error_with(const Formats& formats) {
    Session session(target_, graph_with(formats), options_);
    double worst = 0;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      for (const auto& [name, got] : session.run(inputs_[i]))
        worst = std::max(worst, sliced_error(got, answers_[i].at(name)));
    }
    return worst;
  }

 private:
  const Target& target_;
  const Graph& graph_;
  const Options& options_;
  const std::vector<Tensors>& inputs_;
  std::vector<NarrowableWeight> weights_;
  std::vector<Tensors> answers_;
  std::map<std::pair<size_t, WeightFormat>, Graph> made_;
};

// Each format is tried on the weights that have stood the one before.
WeightTrials::Formats narrowest_within(WeightTrials& trials, WeightFormat goal, double tolerance) {
  WeightTrials::Formats formats(trials.weights().size(), goal);
  if (trials.error_with(formats) <= tolerance) return formats;
  std::ranges::fill(formats, WeightFormat::as_given);
  Layers open(formats.size());
  std::iota(open.begin(), open.end(), 0);
  for (const WeightFormat format : {WeightFormat::fp16, WeightFormat::int8, WeightFormat::int4}) {
    if (format > goal) break;
    const auto with = [&](const Layers& layers) {
      WeightTrials::Formats tried = formats;
      for (const size_t layer : layers) tried[layer] = format;
      return tried;
    };
    const ErrorOf error_of = [&](const Layers& layers) { return trials.error_with(with(layers)); };
    open = harmless_layers(open, error_of(open), tolerance, error_of,
                           [&](size_t layer) { return trials.count_of(layer); });
    formats = with(open);
  }
  return formats;
}

}  // namespace

WeightSearch narrow_weights(const Target& target, Graph& graph, const Options& options,
                            const std::vector<Tensors>& inputs, WeightFormat format,
                            std::optional<double> tolerance) {
  WeightTrials trials(target, graph, options, inputs);
  WeightSearch found{.weights = trials.weights().size(), .bytes_before = bytes_of_constants(graph)};
  const WeightTrials::Formats formats =
      tolerance ? narrowest_within(trials, format, *tolerance) : WeightTrials::Formats(found.weights, format);
  for (size_t i = 0; i < formats.size(); ++i) {
    if (formats[i] != format) found.kept_wider.push_back(trials.weights()[i].name);
  }
  if (!inputs.empty()) found.error = trials.error_with(formats);
  graph = trials.graph_with(formats);
  sort_nodes(graph);
  found.bytes_after = bytes_of_constants(graph);
  return found;
}

}  // namespace vkfuse
