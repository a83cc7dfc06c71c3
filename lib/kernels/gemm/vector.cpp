#include "base/error.hpp"
#include "base/text.hpp"
#include "kernels/gemm/gemm.hpp"
#include "kernels/offers.hpp"

namespace vkfuse {
namespace {

// The parameters of shaders/gemm/gemm_vector.comp.
struct VectorTile {
  int64_t rows;  // of a thread
  int64_t quads;
  int64_t down;  // tiles of a workgroup
  int64_t beside;
  int64_t team;
  bool dot;
  bool is_rolled = false;  // one step at a time, for a compiler that would spill

  int64_t threads() const { return down * beside * team; }
  // Of a team, that each sum a part of one item.
  int64_t leaders() const { return team / (rows * quads); }
  Variant variant() const {
    Variant made =
        variant_of(dot ? "dot" : "fma", "{}x{} group{}x{} split{}", rows, 4 * quads, down, beside, team);
    if (is_rolled) made.name += " rolled";
    return made;
  }
};

struct VectorGemm {
  Gemm gemm;
  const Task* task;
  EpilogueWork epilogue;

  int64_t steps(const VectorTile& tile) const { return ceil_div(ceil_div(gemm.depth, 4), tile.team); }

  // Small tiles unroll further, to have as many loads in flight as large ones.
  int64_t unroll(const VectorTile& tile) const {
    if (task->capabilities->software || tile.is_rolled) return 1;
    const auto loads = static_cast<int64_t>(static_cast<double>(tile.rows) * gemm.a_loads) + 4 * tile.quads;
    const int64_t in_flight = std::min<int64_t>(task->capabilities->machine().thread_registers / 6, 40);
    const int64_t whole = std::max<int64_t>(ceil_div(gemm.depth, 4) / tile.team, 1);
    return ceil_div(whole, ceil_div(whole, std::max<int64_t>(in_flight / loads, 1)));
  }

  Demand demand(const VectorTile& tile) const {
    const int64_t sums = tile.rows * tile.quads;
    const int64_t turn = unroll(tile);
    const auto all_steps = static_cast<double>(steps(tile));
    const auto items = static_cast<double>(ceil_div(sums, tile.team));
    const auto exchanged =
        static_cast<double>(tile.team == 1 ? 0 : 2 * sums + std::min<int64_t>(tile.leaders(), 12));
    // A CPU loads the weights once for all its lanes if they share their columns.
    const bool uniform_weights = task->capabilities->software && tile.beside == 1 && tile.team == 1;
    const double a_loads = static_cast<double>(tile.rows) * gemm.a_loads;
    const double step =
        static_cast<double>((tile.dot ? 20 : 16) * sums + (task->halves ? 20 : 6) * tile.quads) +
        a_loads * ((task->halves ? 6 : 2) + (gemm.taps > 1 || gemm.a_loads > 1 ? 10 : 0));
    const double ending = 40 + 5 * exchanged + items * epilogue.instructions;
    const int64_t rows = tile.down * tile.rows;
    const int64_t columns = 4 * tile.beside * tile.quads;
    return gemm.finished(
        {.groups = gemm.batch.count * ceil_div(gemm.row.count, rows) * ceil_div(gemm.columns, columns),
         .threads = tile.threads(),
         .shared_bytes =
             tile.threads() * 16 * ((tile.team > 1 && sums > 1 ? sums : 0) + (tile.leaders() > 1 ? 1 : 0)),
         .bytes = gemm.bytes(rows, columns, task->halves ? 2 : 4) +
                  static_cast<double>(rows * columns) * epilogue.bytes,
         .registers = 28 + 4 * sums + std::min<int64_t>(4 * (tile.rows + 4 * tile.quads) * turn, 64),
         .instructions = all_steps * step + ending,
         .accesses = all_steps * (a_loads + static_cast<double>((uniform_weights ? 1 : 4) * tile.quads)) +
                     2 * exchanged + items * epilogue.accesses,
         .round_trips = static_cast<double>(ceil_div(steps(tile), turn)) + (items > 1 ? 0.5 : 0) +
                        (ceil_div(gemm.depth, 4) % tile.team > 0 && all_steps > 1 ? 0.7 : 0),
         .barriers = (tile.team > 1 && sums > 1 ? 1.0 : 0.0) + (tile.leaders() > 12  ? 2.0
                                                                : tile.leaders() > 1 ? 1.0
                                                                                     : 0.0),
         .code = static_cast<double>(turn + steps(tile) % turn) * step + ending},
        task->halves);
  }

  void write(Program& program, const VectorTile& tile) const {
    define_vector_a(program, gemm);
    define_vector_b(program, gemm, tile.dot);
    define_epilogue(program, gemm.site);
    program.define({{"ROWS", gemm.row.count},
                    {"QUADS", gemm.quad().count},
                    {"DEPTH_QUADS", ceil_div(gemm.depth, 4)},
                    {"TILE_ROWS", tile.rows},
                    {"TILE_QUADS", tile.quads},
                    {"BESIDE", tile.beside},
                    {"TEAM", tile.team},
                    {"DOT", tile.dot},
                    {"SHUFFLES", 0},
                    {"STAGES_ROW", gemm.stage_row != nullptr},
                    {"UNROLL", unroll(tile)}});
    if (tile.leaders() > 1) program.include("column_total.comp");
    program.launch("gemm_vector.comp", demand(tile).groups, tile.threads());
  }
};

// The four vectors of a 4 x 4 block of B.
Names block_of_b(Function& function, const Gemm& gemm, const Variable& k, bool dot) {
  Program& program = function.program();
  const Variable quad = gemm.quad();
  Names vectors;
  if (!gemm.weights) {
    for (int64_t v = 0; v < 4; ++v) {
      vectors.push_back(function.read(
          dot ? gemm.b(quad.index() * 4 + v, k.lanes()) : gemm.b(quad.lanes(), k.index() * 4 + v),
          "vec4(0.0)"));
    }
    return vectors;
  }
  const bool halves = program.task().halves;
  const Address weights = add_vector_weights(program, gemm);
  const int64_t width = halves ? 8 : 4;
  const Index block =
      flatten({gemm.batch.index(), k.index(), quad.index()}, {gemm.batch.count, k.count, quad.count});
  for (int64_t i = 0; i < 16 / width; ++i) {
    const std::string word =
        function.let(halves ? "uvec4" : "vec4", "weights",
                     fmt::format("{}[{}]", program.array(weights, width),
                                 program.subscript(weights, width, (block * (16 / width) + i).glsl())));
    if (halves) vectors.push_back(fmt::format("unpack_half4({0}.xy), unpack_half4({0}.zw)", word));
    if (!halves) vectors.push_back(word);
  }
  return vectors;
}

}  // namespace

void define_vector_a(Program& program, const Gemm& gemm) {
  const Variable k{"k", ceil_div(gemm.depth, 4)};
  Function a(program);
  if (gemm.stage_row) {
    gemm.stage_row(program);
    a.line(program.task().halves ? "return unpack_half4(staged_row[k]);" : "return staged_row[k];");
  } else {
    a.line("return " + a.read_any(gemm.a_at(gemm.row.index(), k.lanes())) + ";");
  }
  a.finish(fmt::format("vec4 load_a{}({})", gemm.site.suffix, parameters({gemm.batch, gemm.row, k})));
}

void define_vector_b(Program& program, const Gemm& gemm, bool dot) {
  const Variable k{"k", ceil_div(gemm.depth, 4)};
  Function b(program);
  const std::string block = fmt::format("mat4({})", join(block_of_b(b, gemm, k, dot), ", "));
  b.line("return " + (dot && gemm.weights ? "transpose(" + block + ")" : block) + ";");
  b.finish(fmt::format("mat4 load_b{}({})", gemm.site.suffix, parameters({gemm.batch, gemm.quad(), k})));
}

void add_vector_gemm(const Task& task, const Gemm& gemm, Candidates& candidates) {
  constexpr std::array<std::pair<int64_t, int64_t>, 9> kSizes{
      {{1, 1}, {2, 1}, {4, 1}, {8, 1}, {2, 2}, {4, 2}, {8, 2}, {1, 4}, {2, 4}}};
  const VectorGemm family{gemm, &task, epilogue_work(task, gemm.site)};
  for (const bool dot : {false, true}) {
    if (gemm.encoded && !dot) continue;
    Offers<VectorGemm, VectorTile> offers(family, task);
    for (const auto& [rows, quads] : kSizes) {
      if (rows > gemm.row.count || quads > gemm.quad().count) continue;
      const Ints besides = doublings(1, 16, ceil_div(gemm.quad().count, quads));
      const Ints downs = doublings(1, 64, ceil_div(gemm.row.count, rows));
      for (const int64_t team : doublings(1, 128, ceil_div(gemm.depth, 4))) {
        for (const int64_t beside : besides) {
          for (const int64_t down : downs) {
            const VectorTile tile{rows, quads, down, beside, team, dot};
            const bool largest = down == downs.back() && beside == besides.back();
            if (tile.threads() > 256 || (tile.threads() < 64 && !largest)) continue;
            offers.consider(tile);
            if (rows * quads == 1 && family.unroll(tile) > 1)
              offers.consider({rows, quads, down, beside, team, dot, true});
          }
        }
      }
    }
    offers.add_to(candidates);
  }
}

}  // namespace vkfuse
