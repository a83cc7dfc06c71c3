#include "scores.hpp"

#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "graph/bounds.hpp"
#include "graph/schema.hpp"
#include "passes/pipeline.hpp"

namespace vkfuse::app {
namespace {

using Producers = std::unordered_map<std::string, const Node*>;

// Looks back through views, and through arithmetic with constants such as a bias or a temperature.
bool ends_in_layer(const Graph& graph, const Producers& producers, std::string value) {
  while (producers.contains(value)) {
    const Node& node = *producers.at(value);
    if (has_trait(node, trait::kConvolves) || node.op == "mat_mul") return true;
    const bool arithmetic = has_trait(node, trait::kArithmetic);
    const bool on_right = arithmetic && graph.constant(node.inputs[0]);
    if (arithmetic ? !on_right && !graph.constant(node.inputs[1]) : !has_trait(node, trait::kRearranges))
      break;
    value = node.inputs[on_right ? 1 : 0];
  }
  return false;
}

// Where the graph does not tell, as with a softmax that is spelled out, scores that add up to 1 are
// probabilities.
std::vector<double> probabilities_of(std::vector<double> scores, ScoreKind kind) {
  const auto sum = [&] { return std::accumulate(scores.begin(), scores.end(), 0.0); };
  const auto [least, most] = std::ranges::minmax(scores);
  if (kind == ScoreKind::probabilities ||
      (kind == ScoreKind::unknown && least >= 0 && std::abs(sum() - 1) < 1e-2))
    return scores;
  for (double& score : scores) score = std::exp(score - most);
  const double total = sum();
  for (double& score : scores) score /= total;
  return scores;
}

}  // namespace

int64_t class_count(const TensorType& type) {
  if (type.rank() == 0 || type.count() == 0) return 0;
  const int64_t classes = type.rank() == 1 ? type.count() : type.count() / type.shape[0];
  const bool one_axis = std::find(type.shape.begin() + (type.rank() > 1 ? 1 : 0), type.shape.end(),
                                  classes) != type.shape.end();
  return is_float(type.dtype) && classes > 1 && one_axis ? classes : 0;
}

std::map<std::string, ScoreKind> score_kinds(Graph graph) {
  optimize(graph, {.stop_after = "lower"});
  const ValueBounds bounds(graph);
  Producers producers;
  for (const Node* node : flattened(graph.nodes)) producers[node->outputs[0]] = node;
  std::map<std::string, ScoreKind> kinds;
  for (const std::string& name : graph.outputs) {
    kinds[name] = bounds.of(name).within(0, 1)            ? ScoreKind::probabilities
                  : ends_in_layer(graph, producers, name) ? ScoreKind::logits
                                                          : ScoreKind::unknown;
  }
  return kinds;
}

std::vector<Guess> best_guesses(const Tensor& tensor, ScoreKind kind, size_t top) {
  const int64_t classes = class_count(tensor.type());
  const std::vector<double> all = tensor.to_doubles();
  std::vector<Guess> guesses;
  for (int64_t row = 0; row < tensor.count() / classes; ++row) {
    const std::vector<double> scores(all.begin() + row * classes, all.begin() + (row + 1) * classes);
    const std::vector<double> probabilities = probabilities_of(scores, kind);
    std::vector<size_t> order(scores.size());
    std::iota(order.begin(), order.end(), size_t{0});
    std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
      return scores[a] > scores[b] || (!std::isnan(scores[a]) && std::isnan(scores[b]));
    });
    order.resize(std::min(top, order.size()));
    for (const size_t index : order) guesses.push_back({row, index, scores[index], probabilities[index]});
  }
  return guesses;
}

}  // namespace vkfuse::app
