#include <algorithm>

#include "codegen/taps.hpp"
#include "codegen/views.hpp"
#include "graph/geometry.hpp"
#include "kernels/gemm/gemm.hpp"
#include "kernels/merged/merges.hpp"
#include "kernels/offers.hpp"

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

// Of the weights times a factor for each k.
std::vector<double> column_sums(const WeightMatrix& matrix, const std::vector<double>& factors) {
  std::vector<double> sums(round_up(matrix.columns, kBlockColumns));
  if (std::ranges::any_of(factors, [](double factor) { return factor != 0; })) {
    for_each_block(matrix, 1, [&](const WeightBlock& block) {
      double* const own = &sums[block.column];
      for (size_t k = 0; k < block.rows.size(); ++k) {
        const double factor = factors[block.k + k];
        for (int64_t i = 0; i < kBlockColumns; ++i) own[i] += factor * block.rows[k][i];
      }
    });
  }
  sums.resize(matrix.columns);
  return sums;
}

// The weights times a factor for each k, less the mean of each column if `centred`.
WeightMatrix scaled(WeightMatrix matrix, const std::vector<double>& factors, bool centred) {
  std::vector<double> means = centred ? column_sums(matrix, factors) : std::vector<double>();
  means.resize(round_up(matrix.columns, kBlockColumns));
  for (double& mean : means) mean *= 1 / static_cast<double>(factors.size());
  matrix.read = [read = matrix.read, factors, means](const WeightBlock& block) {
    read(block);
    const double* const own = &means[block.column];
    for (size_t k = 0; k < std::min(block.rows.size(), factors.size() - block.k); ++k) {
      const double factor = factors[block.k + k];
      for (int64_t i = 0; i < kBlockColumns; ++i)
        block.rows[k][i] = static_cast<float>(factor * block.rows[k][i] - own[i]);
    }
  };
  return matrix;
}

// The norm's factors go into the weights, and its offsets into a bias. Taking each column's mean off the
// weights takes each row's mean off A. That leaves the kernel one factor for each row.
RowNorm fold_norm(const Task& task, const Node& norm, Gemm& gemm) {
  const Graph& graph = *task.graph;
  const auto with = [&](const std::string& step, size_t input) {
    return gemm.weights_id.then(
        step + (norm.has_input(input) ? to_string(task.facts->digests.at(norm.inputs[input])) : ""));
  };
  const auto values = [&](size_t input, double absent) {
    return norm.has_input(input) ? graph.constant(norm.inputs[input])->to_doubles()
                                 : std::vector<double>(gemm.depth, absent);
  };
  const bool centred = norm.op == "layer_normalization";
  RowNorm rest{centred, norm.float_attr("epsilon", 1e-5),
               [weights = gemm.weights, offsets = values(2, 0)] { return column_sums(weights(), offsets); },
               with("shifts ", 2)};
  gemm.weights_id = with(norm.op, 1);
  gemm.weights = [centred, weights = gemm.weights, factors = values(1, 1)] {
    return scaled(weights(), factors, centred);
  };
  return rest;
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

// Where the norm's results lie, by the quads of a row of A.
Site norm_site(const Task& task, const Node& norm, const Gemm& gemm, Variables variables) {
  const Position position = gemm.a[0](gemm.row.index(), variables.back().lanes()).position;
  Site site{std::move(variables), position, position.size() - 1, norm.outputs[0]};
  const auto broadcast = [&](size_t i) {
    return Element{norm.inputs[i], broadcast_position(position, task.graph->shape_of(norm.inputs[i]))};
  };
  if (norm.has_input(1)) site.scale = broadcast(1);
  if (norm.has_input(2)) site.bias = broadcast(2);
  site.suffix = "_norm";
  return site;
}

// Any number of rows, on weights that have taken in most of the norm.
std::optional<Gemm> with_folded_norm(const Task& task, const Node& norm, const Node& product, Gemm gemm) {
  const bool is_stored = stores_from(task, norm);
  if (!task.halves || !task.capabilities->subgroup_shuffle || !gemm.weights || gemm.depth % 16 != 0 ||
      !only_feeds_product(task, norm, product) || !can_take_factors(task, norm, product) ||
      !normalizes_rows(task, norm, gemm) || (is_stored && product.inputs[0] != norm.outputs[0]))
    return std::nullopt;
  gemm.a = {[&task, &norm, a = gemm.a[0]](const Index& row, const Index& k) {
    return before_norm(task, norm, a(row, k)).value_or(Element{});
  }};
  gemm.count_loads(task);
  gemm.norm = fold_norm(task, norm, gemm);
  if (is_stored) gemm.norm->stored = norm_site(task, norm, gemm, {gemm.row, {"quad", gemm.depth / 4}});
  return gemm;
}

// One row, on any weights and in any precision.
std::optional<Gemm> with_staged_norm(const Task& task, const Node& norm, const Node& product, Gemm gemm) {
  const Graph& graph = *task.graph;
  const Shape& shape = graph.shape_of(norm.inputs[0]);
  if (element_count(shape) != gemm.depth || shape.back() != gemm.depth || gemm.depth % 4 != 0 ||
      stores_from(task, norm) || !feeds(task, norm, product) || gemm.row.count > 1)
    return std::nullopt;
  Site site = norm_site(task, norm, gemm, {{"quad", gemm.depth / 4}});
  site.handed_on = product.inputs[0];
  gemm.stage_row = [&norm, site, quads = 4 * gemm.blocks()](Program& program) {
    const bool halves = program.task().halves;
    define_load(program, "load_norm", site.variables, {norm.inputs[0], site.position});
    define_epilogue(program, site);
    program.define({{"NORM_QUADS", site.variables[0].count},
                    {"STAGED_QUADS", quads},
                    {"CENTRED", norm.op == "layer_normalization"}});
    program.define("EPSILON", float_literal(norm.float_attr("epsilon", 1e-5)));
    program.define("Staged", halves ? "uvec2" : "vec4");
    program.define("STAGE", halves ? program.narrowing(site.handed_on) : "vec4");
    program.include("row_stage.comp");
  };
  return gemm;
}

}  // namespace

void add_norm_product(const Task& task, const Node& first, const Node& second, Candidates& candidates) {
  if (!has_trait(first, trait::kNormalizesTail) || task.underflows_gradually(first) || second.op != "mat_mul")
    return;
  const std::optional<Gemm> gemm = gemm_of(second, task, false);
  if (!gemm || gemm->batch.count > 1) return;
  if (const std::optional<Gemm> folded = with_folded_norm(task, first, second, *gemm))
    add_lane_gemm(task, *folded, candidates);
  if (const std::optional<Gemm> staged = with_staged_norm(task, first, second, *gemm))
    offer_with_prefix("row-", candidates, [&] { add_gemm_variants(task, *staged, candidates); });
}

}  // namespace vkfuse
