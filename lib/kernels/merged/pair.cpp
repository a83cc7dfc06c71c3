#include "base/error.hpp"
#include "kernels/gemm/gemm.hpp"
#include "kernels/merged/merges.hpp"
#include "kernels/offers.hpp"

namespace vkfuse {
namespace {

// Each row reads all the weights again.
constexpr int64_t kMostPairedRows = 64;
// The second product's weights wait in registers.
constexpr int64_t kMostWaitingSteps = 3;

// The parameters of shaders/merged/gemm_pair.comp.
struct PairTile {
  int64_t beside;
  int64_t threads;

  Variant variant() const { return variant_of("pair", "quads{} threads{}", beside, threads); }
};

struct GemmPair {
  Gemm first;
  Gemm second;
  const Task* task;

  int64_t hidden() const { return first.quad().count; }
  int64_t first_steps(const PairTile& tile) const {
    return ceil_div(ceil_div(first.depth, 4), tile.threads / hidden());
  }
  int64_t second_steps(const PairTile& tile) const { return ceil_div(hidden(), tile.threads / tile.beside); }
  int64_t unroll(const PairTile& tile) const {
    return ceil_div(first_steps(tile), ceil_div(first_steps(tile), task->capabilities->software ? 1
                                                                   : tile.threads > 512         ? 3
                                                                                                : 6));
  }

  Demand demand(const PairTile& tile) const {
    const auto steps = static_cast<double>(first_steps(tile) + second_steps(tile));
    const int64_t element_bytes = task->halves ? 2 : 4;
    return {.groups = first.row.count * ceil_div(second.quad().count, tile.beside),
            .threads = tile.threads,
            .shared_bytes = (tile.threads + hidden()) * 16,
            .bytes = first.bytes(1, first.columns, element_bytes) +
                     second.bytes(0, 4 * tile.beside, element_bytes),
            .registers = 20 + 10 * second_steps(tile) + 10 * unroll(tile),
            .instructions = 160 + 48 * steps,
            .accesses = 12 + 5 * steps,
            .round_trips = static_cast<double>(ceil_div(first_steps(tile), unroll(tile))),
            .barriers = 5,
            .code = static_cast<double>(300 + 48 * (unroll(tile) + second_steps(tile)))};
  }

  void write(Program& program, const PairTile& tile) const {
    define_vector_a(program, first);
    for (const Gemm* gemm : {&first, &second}) {
      define_vector_b(program, *gemm);
      define_epilogue(program, gemm->site);
    }
    program.define({{"DEPTH_QUADS", ceil_div(first.depth, 4)},
                    {"HIDDEN", first.columns},
                    {"HIDDEN_QUADS", hidden()},
                    {"QUADS", second.quad().count},
                    {"BESIDE", tile.beside},
                    {"UNROLL", unroll(tile)}});
    program.include("column_total.comp");
    program.launch("gemm_pair.comp", demand(tile).groups, tile.threads);
  }
};

}  // namespace

void add_gemm_pair(const Task& task, const Node& first, const Node& second, Candidates& candidates) {
  const Graph& graph = *task.graph;
  if (!is_product(first) || first.op != second.op || !feeds(task, first, second) || stores_from(task, first))
    return;
  if (graph.type_of(first.outputs[0]).count() > kMostPairedRows * 4 * task.capabilities->max_invocations)
    return;
  std::optional<Gemm> before = gemm_of(first, task);
  if (!before || !before->weights || before->batch.count > 1 || before->row.count > kMostPairedRows) return;
  const std::optional<Gemm> after = gemm_of(second, task, false);
  if (!after || !after->weights || after->batch.count > 1 || !reads_rows_in_order(second, graph)) return;
  before->site.suffix = "_before";
  before->site.handed_on = second.inputs[0];
  const GemmPair family{*before, *after, &task};
  Offers<GemmPair, PairTile> offers(family, task);
  for (const int64_t threads : doublings(64, 1024, family.hidden() * ceil_div(before->depth, 4))) {
    for (const int64_t beside : doublings(2, 64, after->quad().count)) {
      if (threads >= family.hidden() && family.second_steps({beside, threads}) <= kMostWaitingSteps)
        offers.consider({beside, threads});
    }
  }
  offers.add_to(candidates);
}

}  // namespace vkfuse
