#include <algorithm>

#include "codegen/taps.hpp"
#include "codegen/views.hpp"
#include "graph/geometry.hpp"
#include "kernels/gemm/gemm.hpp"
#include "kernels/merged/merges.hpp"

namespace vkfuse {
namespace {

// The element of the norm's input that lies under an element of A, if only moves of indices stand between.
std::optional<Element> before_norm(const Task& task, const Node& norm, Element element) {
  while (element.value != norm.outputs[0]) {
    const Node* view = task.producer(element.value);
    const std::optional<Position> source =
        view ? source_position(*view, *task.graph, element.position) : std::nullopt;
    if (!source) return std::nullopt;
    element.value = view->inputs[0];
    element.position = *source;
  }
  element.value = norm.inputs[0];
  return element;
}

// Whether each row of A is one whole row of the norm's input, which already lies in memory as halves.
bool normalizes_rows(const Task& task, const Node& norm, const Gemm& gemm) {
  const Shape& shape = task.graph->shape_of(norm.inputs[0]);
  const Variable k{"k", gemm.depth};
  const std::optional<Element> element = before_norm(task, norm, gemm.a[0](gemm.row.index(), k.index()));
  if (!element || shape.back() != gemm.depth ||
      reduced_axes(NodeView(norm, *task.graph)) != std::vector{shape.size() - 1})
    return false;
  const auto across_rows = [&](const Index& index) { return index.with(k.name, 0) == index; };
  const auto per_column = [&](const std::string& name) {
    const Tensor* constant = task.graph->constant(name);
    return name.empty() ||
           (constant && constant->count() == gemm.depth && constant->shape().back() == gemm.depth);
  };
  Program trial(task);
  const std::optional<Address> address = direct_address(trial, *element);
  return address && address->layout.storage == Storage::f16 && element->position.back() == k.index() &&
         std::all_of(element->position.begin(), element->position.end() - 1, across_rows) &&
         std::all_of(norm.inputs.begin() + 1, norm.inputs.end(), per_column);
}

// The norm's factors go into the weights, and its offsets into a bias. Taking each column's mean off the
// weights takes each row's mean off A. That leaves the kernel one factor for each row.
void fold_norm(const Task& task, const Node& norm, Gemm& gemm) {
  const Graph& graph = *task.graph;
  const auto with = [&](const std::string& step, size_t input) {
    return gemm.weights_id.then(
        step + (norm.has_input(input) ? to_string(task.facts->digests.at(norm.inputs[input])) : ""));
  };
  const auto values = [&](size_t input, double absent) {
    return norm.has_input(input) ? graph.constant(norm.inputs[input])->to_doubles()
                                 : std::vector<double>(gemm.depth, absent);
  };
  const auto column_sums = [](const WeightMatrix& matrix, const std::vector<double>& factors) {
    std::vector<double> sums(matrix.columns.size());
    for (size_t k = 0; k < factors.size(); ++k) {
      for (size_t column = 0; column < sums.size(); ++column)
        sums[column] += factors[k] * matrix.at(column, k);
    }
    return sums;
  };
  const bool centred = norm.op == "layer_normalization";
  gemm.norm = {
      centred, norm.float_attr("epsilon", 1e-5),
      [=, weights = gemm.weights, offsets = values(2, 0)] { return column_sums(weights(), offsets); },
      with("shifts ", 2)};
  gemm.weights_id = with(norm.op, 1);
  gemm.weights = [=, weights = gemm.weights, factors = values(1, 1)] {
    const WeightMatrix matrix = weights();
    const std::vector<double> sums = column_sums(matrix, factors);
    const double share = centred ? 1 / static_cast<double>(factors.size()) : 0;
    return computed_matrix(sums.size(), factors.size(), [&](size_t column, size_t k) {
      return static_cast<float>(factors[k] * matrix.at(column, k) - share * sums[column]);
    });
  };
}

// Whether the only use of the norm's output is as A, by way of views.
bool only_feeds_product(const Task& task, const Node& norm, const Node& product) {
  for (const Node* node = &product; node != &norm; node = task.producer(node->inputs[0])) {
    if (!node) return false;
    const auto uses = [&](const Node& other) {
      return std::count(other.inputs.begin(), other.inputs.end(), node->inputs[0]) > 0;
    };
    if (std::count_if(task.nodes.begin(), task.nodes.end(), uses) > 1) return false;
  }
  return true;
}

// Whether the weights can take in the norm's factors: they must stay within a half's range, and no gather may
// share them.
bool can_take_factors(const Task& task, const Node& norm, const Node& product) {
  const auto magnitude = [&](const std::string& constant) {
    const auto found = task.facts->magnitudes.find(constant);
    return found == task.facts->magnitudes.end() ? 1 : found->second;
  };
  const double largest = magnitude(product.inputs[1]) * magnitude(norm.has_input(1) ? norm.inputs[1] : "");
  return largest > 0x1p-12 && largest < 0x1p14 && !task.facts->tied.contains(product.inputs[1]);
}

std::optional<Gemm> after_norm(const Task& task, const Node& norm, const Node& product) {
  const bool is_norm = has_trait(norm, trait::kNormalizesTail);
  if (!is_norm || task.underflows_gradually(norm) || product.op != "mat_mul" ||
      !only_feeds_product(task, norm, product) || !can_take_factors(task, norm, product))
    return std::nullopt;
  std::optional<Gemm> gemm = gemm_of(product, task, false);
  if (!gemm || !gemm->weights || gemm->batch.count > 1 || gemm->depth % 16 != 0 ||
      !normalizes_rows(task, norm, *gemm))
    return std::nullopt;
  gemm->a = {[&task, &norm, a = gemm->a[0]](const Index& row, const Index& k) {
    return before_norm(task, norm, a(row, k)).value_or(Element{});
  }};
  gemm->count_loads(task);
  fold_norm(task, norm, *gemm);
  return gemm;
}

}  // namespace

void add_norm_product(const Task& task, const Node& first, const Node& second, Candidates& candidates) {
  if (stores_from(task, first)) return;
  if (const std::optional<Gemm> gemm = after_norm(task, first, second))
    add_lane_gemm(task, *gemm, candidates);
}

}  // namespace vkfuse
