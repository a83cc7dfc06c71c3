#include "kernels/prologue.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "codegen/sweep.hpp"
#include "codegen/views.hpp"
#include "kernels/gemm/gemm.hpp"

namespace vkfuse {
namespace {

// Below this many elements, repeating some work costs less than a dispatch.
constexpr int64_t kSmall = 16384;
// And on this many, such as the new row of a cache, cheap work may be repeated in any reader.
constexpr int64_t kTrifle = 2048;
// A GEMM repeats its prologue for each workgroup along the columns.
constexpr int64_t kMostColumns = 512;
constexpr size_t kMostCheapNodes = 4;
// In characters of GLSL: some hundred plain loads.
constexpr double kLongestRead = 8000;
// Index arithmetic can grow with each of them, even where it ends up short.
constexpr ptrdiff_t kMostReshapesInARead = 6;

bool reads(const Node& node, const std::string& value) {
  return std::find(node.inputs.begin(), node.inputs.end(), value) != node.inputs.end();
}

bool is_trifling(const Node& node, const Graph& graph) {
  return has_trait(node, trait::kCheap) && graph.type_of(node.outputs[0]).count() <= kTrifle;
}

bool is_cheap(const std::vector<Node>& recipe, const Graph& graph) {
  size_t work = 0;
  for (const Node& node : recipe) {
    if (moves_indices(node, graph)) continue;
    if (!has_trait(node, trait::kCheap) && node.op != "pad") return false;
    ++work;
  }
  return work <= kMostCheapNodes;
}

bool is_light(const std::vector<Node>& recipe, const Graph& graph) {
  return recipe.size() <= 2 * kMostCheapNodes && std::ranges::all_of(recipe, [&](const Node& node) {
           return moves_indices(node, graph) ||
                  (schema_of(node.op).kind == OpKind::elementwise && !has_trait(node, trait::kCostly));
         });
}

// Such as the gate of a language model's step, which a workgroup computes once into its shared memory.
bool takes_one_row(const Node& anchor, const Task& task) {
  const TensorType& type = task.graph->type_of(anchor.inputs[0]);
  return anchor.op == "mat_mul" && type.count() == type.shape.back() &&
         type.count() * (task.halves ? 2 : 4) <= task.capabilities->shared_bytes * 3 / 4;
}

// Whether it convolves a picture's few channels, with no more than a few loads for each result.
bool is_stem(const Node& anchor, const Graph& graph) {
  if (anchor.op != "conv2d" || graph.shape_of(anchor.inputs[0])[1] > 4) return false;
  const Shape& weights = graph.shape_of(anchor.inputs[1]);
  return element_count(weights) <= 3 * weights[0] * weights[0];
}

// Whether four lanes along `axis` cost one load an operand, not four.
bool loads_quads(const Task& task, const std::string& value, size_t axis) {
  Program trial(task);
  Function(trial).read(value, Sweep(task.graph->shape_of(value), axis).position);
  return trial.accesses() < 4;
}

}  // namespace

bool is_short_to_read(const Task& task, const std::string& value) {
  const auto reshapes = [](const Node& node) { return node.op == "reshape"; };
  if (std::count_if(task.nodes.begin(), task.nodes.end(), reshapes) > kMostReshapesInARead) return false;
  Program trial(task);
  Function function(trial);
  function.read(value, Sweep(task.graph->shape_of(value), std::nullopt).position);
  return function.length() <= kLongestRead;
}

bool is_worth_repeating(const Task& task, const std::string& value) {
  const auto is_slight = [&](const Node& node) {
    return schema_of(node.op).kind == OpKind::view || is_trifling(node, *task.graph);
  };
  return task.graph->type_of(value).count() <= kTrifle && std::ranges::all_of(task.nodes, is_slight);
}

bool worth_inlining(const Task& task, const std::string& value, const std::vector<Node>& recipe) {
  const Graph& graph = *task.graph;
  const int64_t count = graph.type_of(value).count();
  const auto all = [&](const auto& test) { return std::all_of(recipe.begin(), recipe.end(), test); };
  const bool free = all([&](const Node& node) { return moves_indices(node, graph); });
  const std::vector<const Node*> anchors = task.anchors();
  // Each mention is another copy of the recipe's code.
  if (std::ranges::any_of(task.nodes,
                          [&](const Node& node) { return std::ranges::count(node.inputs, value) > 4; }))
    return free;
  if (anchors.empty() || !reads(*anchors[0], value)) {
    // A broadcast or a resize would repeat the work for each element that it spreads to.
    const auto spreads_it = [&](const Node& node) {
      return reads(node, value) && (node.op != "concat" || node.inputs.size() > 2);
    };
    const bool repeats =
        count < graph.type_of(task.results[0].name).count() && std::ranges::any_of(task.nodes, spreads_it);
    const bool picks = all([&](const Node& node) {
      return is_trifling(node, graph) || (schema_of(node.op).kind == OpKind::view && node.op != "resize");
    });
    return free || !repeats || picks || graph.type_of(task.results[0].name).count() <= kSmall;
  }
  const Node& anchor = *anchors[0];
  const std::optional<size_t> axis = wanted_axis(anchor, value, graph);
  // A reduction reads each element once, along whichever axis suits it.
  if (!axis) return free || (value == anchor.inputs[0]);
  // Storing a cache with its new part, or with its heads repeated, would cost more than the attention does.
  if (anchor.op == "attention" && graph.shape_of(anchor.inputs[0])[2] <= kFewQueries &&
      is_among(value, std::span(anchor.inputs).first(3)))
    return true;
  if (value == anchor.inputs[0] && is_stem(anchor, graph) && is_light(recipe, graph)) return true;
  if (count > kSmall && !loads_quads(task, value, *axis)) return false;
  if (all([&](const Node& node) { return moves_indices(node, graph) || node.op == "pad"; })) return true;
  // Keys and values that pass through shared memory can lose their spare rows on the way.
  if (anchor.op == "attention" && task.halves && task.capabilities->matrix &&
      is_among(value, std::span(anchor.inputs).subspan(1, 2)) && recipe.back().op == "where" &&
      all([&](const Node& node) { return moves_indices(node, graph) || &node == &recipe.back(); }))
    return true;
  if (value != anchor.inputs[0] ||
      (!is_cheap(recipe, graph) && !(takes_one_row(anchor, task) && is_light(recipe, graph))) ||
      anchor.op == "attention" || !anchor.has_input(1))
    return false;
  const std::optional<Gemm> gemm = gemm_of(anchor, task);
  return gemm && gemm->taps == 1 && (gemm->columns <= kMostColumns || count <= kSmall);
}

std::optional<size_t> wanted_axis(const Node& reader, const std::string& value, const Graph& graph) {
  const size_t rank = graph.shape_of(value).size();
  const bool windowed = has_trait(reader, trait::kConvolves | trait::kPools);
  if (windowed && value == reader.inputs[0]) return 1;
  if ((reader.op == "mat_mul" || reader.op == "attention") && rank > 0) return rank - 1;
  return std::nullopt;
}

}  // namespace vkfuse
