#include "kernels/gemm/bytes.hpp"

#include "base/threads.hpp"
#include "codegen/fragments.hpp"
#include "codegen/views.hpp"
#include "graph/whole_numbers.hpp"
#include "kernels/gemm/encoded.hpp"
#include "kernels/gemm/forms.hpp"

namespace vkfuse {
namespace {

constexpr int64_t kSignedZero = 128;

// The element of `bytes` that lies under one of A.
Element under(Element element, const std::string& bytes, const Task& task) {
  while (element.value != bytes) {
    const Node& node = *task.producer(element.value);
    element.position =
        source_position(node, *task.graph, element.position)
            .value_or(broadcast_position(element.position, task.graph->shape_of(node.inputs[0])));
    element.value = node.inputs[0];
  }
  return element;
}

// Each fragment's bytes lane after lane, in rows along K, and then a word for each column.
struct ByteLayout {
  int64_t fragments_beside;  // of all batches
  int64_t fragments_down;
  int64_t lanes;
  int64_t words;  // of a lane in a fragment

  int64_t code_words() const { return fragments_beside * fragments_down * lanes * words; }
};

void pack_bytes(const EncodedWeights& weights, const ByteLayout& layout, const LaneMap& map, int64_t columns,
                int64_t zero, std::span<std::byte> memory) {
  const Ints rows = weights.rows();
  const Ints places = weights.places();
  const int64_t padded = round_up(columns, 16);
  const int64_t held = 4 * layout.words;
  auto* const shifts = reinterpret_cast<int32_t*>(&memory[4 * layout.code_words()]);
  for_ranges(layout.fragments_beside, std::ssize(places) * map.columns, [&](int64_t begin, int64_t end) {
    for (int64_t beside = begin; beside < end; ++beside) {
      const int64_t first = beside * map.columns;
      Ints sums(map.columns);
      for (int64_t i = 0; i < layout.lanes * held; ++i) {
        const auto [column, k] = map.weights[(i % held / 8 * layout.lanes + i / held) * 8 + i % 8];
        const int64_t row = rows[first / padded * columns + std::min(first % padded + column, columns - 1)];
        for (int64_t down = 0; down * map.depth + k < std::ssize(places); ++down) {
          const int64_t steps = weights.matrix.code(row, places[down * map.depth + k]) - kSignedZero;
          memory[(beside * layout.fragments_down + down) * layout.lanes * held + i] =
              static_cast<std::byte>(steps);
          sums[column] += steps;
        }
      }
      for (int64_t column = 0; column < map.columns; ++column)
        shifts[first + column] = static_cast<int32_t>(-zero * sums[column]);
    }
  });
}

}  // namespace

std::optional<Gemm> byte_gemm_of(const Node& anchor, const Task& task) {
  // Deeper sums could overflow.
  constexpr int64_t kMostDepth = 1 << 16;
  if (!task.capabilities->byte_matrix || !task.facts->whole_products.contains(anchor.outputs[0]))
    return std::nullopt;
  const Graph& graph = *task.graph;
  const ProducerOf producer = [&](const std::string& value) { return task.producer(value); };
  const std::optional<ByteSteps> steps =
      as_byte_steps(before_views(anchor.inputs[0], producer), graph, producer);
  if (!steps || !steps->zero) return std::nullopt;

  Gemm gemm =
      anchor.op == "mat_mul" ? product_gemm(anchor, graph) : gemm_by_channels(Convolution(anchor, graph), 32);
  if (anchor.op != "mat_mul" && gemm.batch.count > 1 && gemm.columns % 4 != 0) return std::nullopt;
  gemm.encoded = encoded_weights(task, gemm);
  if (!gemm.encoded || gemm.depth > kMostDepth) return std::nullopt;
  const EncodedMatrix& matrix = gemm.encoded->matrix;
  if (matrix.encoding.bits != 8 || matrix.zeros || matrix.encoding.zero != kSignedZero) return std::nullopt;

  gemm.zero_byte = *steps->zero - byte_offset(graph.type_of(steps->bytes).dtype);
  gemm.a = {[&task, a = gemm.a[0], bytes = steps->bytes](const Index& row, const Index& k) {
    return under(a(row, k), bytes, task);
  }};
  if (gemm.windows) {
    gemm.windows->input = [&task, input = gemm.windows->input, bytes = steps->bytes](const auto&... place) {
      return Elements{under(input(place...)[0], bytes, task)};
    };
  }
  for (const int64_t run : {16, 8}) {
    const Index k = Variable{"k", 32 * gemm.blocks() / run}.index() * run + Index::lane(run);
    gemm.byte_run = run;
    if (can_load_bytes(task, gemm.a[0](gemm.row.index(), k), run)) return gemm;
  }
  return std::nullopt;
}

void define_byte_weights(Program& program, const Gemm& gemm, const LaneTile& tile, const LaneMap& map) {
  if (!gemm.encoded) return;
  const int64_t zero = gemm.zero_byte.value_or(0);
  const int64_t fragments = gemm.block_depth() / map.depth;  // of a block
  const Variable column{"column", round_up(gemm.columns, 16) / map.columns};
  const ByteLayout layout{gemm.batch.count * column.count, gemm.blocks() * fragments, map.weight_lanes,
                          2 * map.weight_words()};
  const Address address = program.add_constant(
      {{DType::int32, {layout.code_words() + layout.fragments_beside * map.columns}}, Storage::i32},
      gemm.encoded->id.then(fmt::format("bytes from {} {}", zero,
                                        Packing{map.columns, map.depth, 32, true, map.weights}.text())),
      [=, weights = *gemm.encoded, columns = gemm.columns](std::span<std::byte> memory) {
        pack_bytes(weights, layout, map, columns, zero, memory);
      });

  const Variable k{"k", tile.step_blocks * fragments, true};
  const int64_t width = layout.words % 4 == 0 ? 4 : 1;
  const Variable word{"word", layout.words / width, true};
  const Variable member{"member", program.task().capabilities->subgroup_size};
  const Offset fragment = tile.column_fragment(gemm, map);
  const Index at =
      flatten({gemm.batch.index(), fragment.index(), tile.step(gemm).index() * k.count + k.index(),
               member.index() % layout.lanes, word.index()},
              {gemm.batch.count, column.count, layout.fragments_down, layout.lanes, word.count});
  program.add_code(
      fmt::format("ivec4 load_codes({}) {{ return ivec4({}); }}\n",
                  parameters({gemm.batch, fragment.start, fragment.offset, tile.step(gemm), k, word, member}),
                  program.item_at(address, width, at)));
  const Index shift =
      gemm.batch.index() * (column.count * map.columns / 4) + gemm.quad().index() + layout.code_words() / 4;
  program.add_code(fmt::format("ivec4 load_shift(uint batch, uint quad) {{ return {}; }}\n",
                               program.item_at(address, 4, shift)));
  program.define({{"CODE_WORDS", layout.words}, {"WORDS_AT_ONCE", width}});
  program.include("weights_bytes.comp");
}

}  // namespace vkfuse
