#include "kernels/gemm/gemm.hpp"

#include <algorithm>
#include <cmath>

#include "codegen/fragments.hpp"
#include "codegen/taps.hpp"
#include "kernels/gemm/bytes.hpp"
#include "kernels/gemm/encoded.hpp"
#include "kernels/gemm/forms.hpp"
#include "kernels/gemm/lanes.hpp"
#include "kernels/gemm/twofold.hpp"
#include "kernels/offers.hpp"

namespace vkfuse {
namespace {

// By a sample. Where weights are zero, a huge activation may leave a small result, which twofold products
// would lose.
bool has_few_zeros(const Tensor& weights) {
  constexpr int64_t kSamples = 1024;
  constexpr int64_t kPrime = 2147483647;
  int64_t zeros = 0;
  for (int64_t i = 0; i < kSamples; ++i)
    zeros += weights.get_double(i * kPrime % weights.count()) == 0 ? 1 : 0;
  return zeros < kSamples / 64;
}

// A weight's offset is a sum of one term each for its batch, column and k. This lists one variable's terms,
// with -1 for the padding.
Ints offset_terms(const Element& element, const Shape& shape, const Variable& variable) {
  const Index offset = flatten(element.position, shape);
  Ints terms(variable.count, -1);
  for (int64_t i = 0; i < variable.count; ++i) {
    const auto holds = [&](const Guard& guard) {
      return guard.index.evaluate(variable.name, i) < guard.count;
    };
    if (std::all_of(element.guards.begin(), element.guards.end(), holds))
      terms[i] = offset.evaluate(variable.name, i);
  }
  return terms;
}

Gemm completed(Gemm gemm, const Node& anchor, const Task& task, bool loads_a) {
  const Variable column{"column", gemm.columns};
  const Variable k{"k", gemm.depth};
  if (const Tensor* weights = task.graph->constant(anchor.inputs[1])) {
    const Element element = gemm.b(column.index(), k.index());
    std::string recipe = fmt::format("matrix {} {} {} {}", gemm.batch.count, gemm.columns, gemm.depth,
                                     flatten(element.position, weights->shape()).glsl());
    for (const Guard& guard : element.guards)
      recipe += fmt::format(", {} < {}", guard.index.glsl(), guard.count);
    gemm.weights_id = WeightId{task.facts->digests.at(anchor.inputs[1])}.then(recipe);
    gemm.is_dense = std::isfinite(task.facts->magnitudes.at(anchor.inputs[1])) && has_few_zeros(*weights);
    if (task.facts->tied.contains(anchor.inputs[1])) gemm.tied = anchor.inputs[1];
    gemm.weights = [=, batch = gemm.batch, source = *weights] {
      const auto terms = [&](const Variable& variable) {
        return offset_terms(element, source.shape(), variable);
      };
      return gathered_matrix(source, terms(batch), terms(column), terms(k));
    };
  }
  gemm.is_convolution = anchor.op != "mat_mul";
  gemm.encoded = encoded_weights(task, gemm);
  if (loads_a) gemm.count_loads(task);
  return gemm;
}

// The product of one row, with that row in shared memory.
Gemm with_staged_row(Gemm gemm) {
  const Variable quad{"quad", 4 * gemm.blocks()};
  gemm.stage_row = [quad, a = gemm.a[0]](Program& program) {
    const auto elements = [&](const Index& lane) { return Elements{a(0, quad.index() * 4 + lane)}; };
    if (program.task().halves) {
      define_halves_load(program, "load_row", {quad}, 4, elements);
    } else {
      define_floats_load(program, "load_row", {quad}, elements(Index::lane()));
    }
    program.define("STAGED_QUADS", quad.count);
    program.define("Staged", program.task().halves ? "uvec2" : "vec4");
    program.include("row_copy.comp");
  };
  gemm.a_loads = 1;
  return gemm;
}

}  // namespace

void Gemm::count_loads(const Task& task) {
  Program trial(task);
  Function(trial).read_any(a_at(row.index(), Variable{"k", ceil_div(depth, 4)}.lanes()));
  a_loads = static_cast<double>(std::max<int64_t>(1, trial.accesses()));
  if (weights) return;
  Function(trial).read(b(Variable{"column", columns}.index(), Variable{"k", ceil_div(depth, 4)}.lanes()),
                       "vec4(0.0)");
  b_loads = std::max(1.0, static_cast<double>(trial.accesses()) - a_loads);
}

Elements Gemm::a_at(const Index& at_row, const Index& k) const {
  Elements elements;
  for (const GemmOperand& part : a) elements.push_back(part(at_row, k));
  return elements;
}

Demand Gemm::finished(Demand demand, bool halves) const {
  // Weights that are used once fill the bus, and each trip then waits in its queues. Many threads keep it
  // fuller than a few that each hold many loads.
  constexpr int64_t kStreamedWeights = 1 << 21;
  if (row.count <= 16 && columns * depth >= kStreamedWeights) {
    demand.round_trips *= 3;
    demand.drag += demand.registers > 128 ? 0.25 : 0;
  }
  if (!stage_row) return demand;
  const int64_t turns = ceil_div(4 * blocks(), demand.threads);
  const auto instructions = static_cast<double>(50 + 30 * turns + demand.threads / 16);
  demand.shared_bytes += 16 * blocks() * (halves ? 2 : 4) + 4 * (demand.threads + 16);
  demand.registers += 8 * turns;
  demand.instructions += instructions;
  demand.code += instructions;
  demand.accesses += static_cast<double>(4 + 4 * turns);
  demand.barriers += 3;
  return demand;
}

double Gemm::bytes(int64_t tile_rows, int64_t tile_columns, int64_t element_bytes) const {
  // The taps along one row of the kernel find each other's inputs in the cache.
  const double a_lines =
      static_cast<double>(std::min(tile_rows, row.count)) / static_cast<double>(std::min<int64_t>(taps, 3));
  return (a_lines +
          static_cast<double>(std::min(tile_columns, columns)) *
              (encoded ? static_cast<double>(encoded->bits() + 1) / static_cast<double>(8 * element_bytes)
                       : 1)) *
         static_cast<double>(depth * element_bytes);
}

std::optional<Gemm> gemm_of(const Node& anchor, const Task& task, bool loads_a) {
  if (anchor.op == "mat_mul") return completed(product_gemm(anchor, *task.graph), anchor, task, loads_a);
  const Convolution conv(anchor, *task.graph);
  if (conv.window.groups > 1 && conv.group_outputs % 4 != 0) return std::nullopt;
  if (has_phases(conv, task)) return completed(phased_gemm(conv), anchor, task, loads_a);
  Gemm by_channels = completed(gemm_by_channels(conv), anchor, task, loads_a);
  if (by_channels.a_loads < 4 || conv.window.kernel.back() < 3) return by_channels;
  Gemm by_taps = completed(gemm_by_taps(conv), anchor, task, loads_a);
  const auto loads = [](const Gemm& gemm) { return gemm.a_loads * static_cast<double>(gemm.depth); };
  return loads(by_taps) <= loads(by_channels) ? by_taps : by_channels;
}

// A patch has an order of K to suit it, whatever suits the others.
std::optional<Gemm> patched_gemm_of(const Node& anchor, const Task& task, const Gemm& own) {
  if (own.windows || own.taps == 1) return std::nullopt;
  const Convolution conv(anchor, *task.graph);
  const std::optional<Gemm> by_pixels = gemm_by_pixels(conv);
  const Gemm patched = by_pixels ? *by_pixels : gemm_by_channels(conv);
  // A product in fp32 must have enough real terms for twofold numbers.
  if (!patched.windows || (!task.halves && conv.taps * conv.group_inputs < kLeastTwofoldDepth))
    return std::nullopt;
  const Gemm whole = completed(patched, anchor, task, true);
  return by_pixels && task.halves ? with_few_decoded(whole) : whole;
}

bool reads_rows_in_order(const Node& anchor, const Graph& graph) {
  if (anchor.op == "mat_mul") return true;
  const Convolution conv(anchor, graph);
  return conv.taps == 1 && conv.window.input == conv.window.output && element_count(conv.window.stride) == 1;
}

Address add_weights(Program& program, const Gemm& gemm, const Packing& packing) {
  const int64_t count = gemm.batch.count * packing.elements(gemm.columns, gemm.depth);
  const auto fill = [packing, weights = gemm.weights](std::span<std::byte> memory) {
    pack_weights(weights(), packing, memory);
  };
  const Layout layout{{DType::float32, {count}}, packing.storage};
  const WeightId id = gemm.weights_id.then(packing.text());
  if (!gemm.tied.empty()) program.note_matrix(gemm.tied, {packing, {id, layout.bytes(), fill}});
  return program.add_constant(layout, id, fill);
}

Address add_vector_weights(Program& program, const Gemm& gemm) {
  return add_weights(program, gemm,
                     square_tiles(4, false, false, program.task().halves ? Storage::f16 : Storage::f32));
}

void add_gemm_variants(const Task& task, const Gemm& gemm, Candidates& candidates) {
  const size_t before = candidates.size();
  add_lane_gemm(task, gemm, candidates);
  // The others would decode each weight by itself.
  const bool has_lanes = candidates.size() > before;
  offer_as(gemm.encoded && has_lanes, candidates, [&] {
    add_vector_gemm(task, gemm, candidates);
    if (gemm.stage_row) return;
    offer_as(task.capabilities->software, candidates, [&] { add_tiled_gemm(task, gemm, candidates); });
    // A trip through shared memory pays only while latency is the cost.
    constexpr int64_t kMostStagedRows = 1 << 16;
    offer_as(has_lanes && gemm.row.count > kMostStagedRows, candidates,
             [&] { add_staged_gemm(task, gemm, candidates); });
  });
}

void add_gemm(const Task& task, const Node& anchor, Candidates& candidates) {
  const size_t before = candidates.size();
  if (const std::optional<Gemm> bytes = byte_gemm_of(anchor, task))
    offer_with_prefix("int8-", candidates, [&] { add_lane_gemm(task, *bytes, candidates); });
  // The others would widen each byte as they wait for it.
  offer_as(candidates.size() > before, candidates, [&] {
    const std::optional<Gemm> gemm = gemm_of(anchor, task);
    const size_t staged = candidates.size();
    if (gemm && !gemm->is_convolution && gemm->batch.count * gemm->row.count == 1 && gemm->a_loads > 1)
      offer_with_prefix("row-", candidates,
                        [&] { add_gemm_variants(task, with_staged_row(*gemm), candidates); });
    // Each lane would compute a long row for itself.
    constexpr int64_t kLongestRepeatedRow = 2048;
    offer_as(gemm && gemm->depth > kLongestRepeatedRow && candidates.size() > staged, candidates, [&] {
      if (gemm) add_gemm_variants(task, *gemm, candidates);
    });
    if (const std::optional<Gemm> patched = gemm ? patched_gemm_of(anchor, task, *gemm) : std::nullopt)
      add_patch_gemm(task, *patched, candidates);
  });
}

}  // namespace vkfuse
