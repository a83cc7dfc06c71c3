#include "kernels/gemm/encoded.hpp"

#include <algorithm>

#include "base/threads.hpp"
#include "codegen/views.hpp"

namespace vkfuse {
namespace {

// The words of each fragment of columns, in rows of one uvec4 a lane, and then a word of a scale and a zero
// for each of its columns in each block.
struct EncodedLayout {
  int64_t fragments_beside;  // of all batches
  int64_t fragments_down;
  int64_t lanes;
  int64_t words;  // of a lane in a fragment
  int64_t blocks;
  int64_t columns;  // of a fragment

  int64_t quads() const { return ceil_div(fragments_down * words, 4); }
  int64_t code_words() const { return fragments_beside * quads() * lanes * 4; }
  int64_t all_words() const { return code_words() + fragments_beside * blocks * columns; }
};

// One mask takes two neighbouring elements out of a word, one from each half.
void pack_encoded(const EncodedWeights& weights, const EncodedLayout& layout, const LaneMap& map,
                  int64_t columns, std::span<uint32_t> out) {
  const Ints rows = weights.rows();
  const Ints places = weights.places();
  const Ints elements = map.w.value_or(Runs{}).elements;
  const int64_t in_word = 32 / weights.bits();
  const int64_t padded = round_up(columns, 16);
  for_ranges(layout.fragments_beside, std::ssize(places) * map.columns, [&](int64_t begin, int64_t end) {
    for (int64_t beside = begin; beside < end; ++beside) {
      Ints own(map.columns);
      for (int64_t i = 0, first = beside * map.columns; i < map.columns; ++i)
        own[i] = rows[first / padded * columns + std::min(first % padded + i, columns - 1)];
      for (int64_t lane = 0; lane < layout.lanes; ++lane) {
        for (int64_t e = 0; e < std::ssize(elements); ++e) {
          const auto [column, k] = map.weights[(elements[e] / 8 * layout.lanes + lane) * 8 + elements[e] % 8];
          const int64_t shift = e % 2 * 16 + e % in_word / 2 * weights.bits();
          for (int64_t depth = k, word = e / in_word; depth < std::ssize(places);
               depth += map.depth, word += layout.words)
            out[((beside * layout.quads() + word / 4) * layout.lanes + lane) * 4 + word % 4] |=
                static_cast<uint32_t>(weights.matrix.code(own[column], places[depth])) << shift;
        }
      }
      for (int64_t i = 0; i < layout.blocks * map.columns; ++i) {
        const int64_t row = own[map.sums.order[i % map.columns]];
        const auto zero = static_cast<uint32_t>(weights.matrix.zero(row, i / map.columns));
        out[layout.code_words() + beside * layout.blocks * map.columns + i] =
            float_to_half(static_cast<float>(weights.matrix.scale(row, i / map.columns))) | (0x6400U + zero)
                                                                                                << 16U;
      }
    }
  });
}

}  // namespace

std::optional<EncodedWeights> encoded_weights(const Task& task, const Gemm& gemm) {
  const Variable column{"column", gemm.columns};
  const Variable k{"k", gemm.depth};
  Element element = gemm.b(column.index(), k.index());
  const Node* node = task.producer(element.value);
  for (; node && node->op != "dequantize"; node = task.producer(node->inputs[0])) {
    const std::optional<Position> source = source_position(*node, *task.graph, element.position);
    if (!source) return std::nullopt;
    element.position = *source;
  }
  if (!node || !std::ranges::all_of(node->inputs, [&](const std::string& name) {
        return task.graph->constant(name) != nullptr;
      }))
    return std::nullopt;
  const EncodedMatrix matrix(NodeView(*node, *task.graph));
  const Encoding& encoding = matrix.encoding;
  const Index row = element.position[0];
  const Index place = element.position[1];
  if (encoding.bits > 8 || encoding.zero < 0 || encoding.zero > 255 || row.with(k.name, 0) != row ||
      place.with(column.name, 0).with(gemm.batch.name, 0) != place ||
      (encoding.blocks() > 1 &&
       (encoding.block % 16 != 0 || place != k.index() || gemm.depth != encoding.columns)))
    return std::nullopt;

  WeightId id = WeightId{task.facts->digests.at(node->inputs[kCodes])}.then(
      fmt::format("decoded {} {} {} {} {} {} {} {}", encoding.bits, encoding.block, encoding.zero,
                  gemm.batch.count, gemm.columns, gemm.depth, row.glsl(), place.glsl()));
  for (const std::string& name : std::span(node->inputs).subspan(1))
    id = id.then(to_string(task.facts->digests.at(name)));
  const auto rows = [=, batch = gemm.batch, last = matrix.codes.shape()[0] - 1] {
    Ints all;
    for (int64_t b = 0; b < batch.count; ++b) {
      const Index of_batch = row.with(batch.name, b);
      for (int64_t i = 0; i < column.count; ++i)
        all.push_back(std::clamp<int64_t>(of_batch.evaluate(column.name, i), 0, last));
    }
    return all;
  };
  // Where k is padding, the activations are zero.
  const auto places = [=, last = encoding.columns - 1] {
    Ints all;
    for (int64_t i = 0; i < k.count; ++i)
      all.push_back(std::clamp<int64_t>(place.evaluate(k.name, i), 0, last));
    return all;
  };
  return EncodedWeights{matrix, rows, places, id};
}

Gemm with_few_decoded(Gemm gemm) {
  constexpr int64_t kMostDecoded = 1 << 14;
  if (!gemm.encoded || gemm.batch.count > 1 || gemm.columns * gemm.depth > kMostDecoded ||
      gemm.encoded->matrix.encoding.blocks() > 1)
    return gemm;
  gemm.weights_id = gemm.encoded->id;
  gemm.weights = [encoded = *gemm.encoded] {
    const Ints rows = encoded.rows();
    const Ints places = encoded.places();
    const auto read = [rows, places, matrix = encoded.matrix](const WeightBlock& block) {
      std::ranges::fill(block.rows, BlockRow<float>{});
      for (int64_t i = 0; i < std::min(kBlockColumns, std::ssize(rows) - block.column); ++i) {
        const int64_t row = rows[block.column + i];
        for (int64_t k = 0; k < std::min(std::ssize(block.rows), std::ssize(places) - block.k); ++k)
          block.rows[k][i] = static_cast<float>(
              static_cast<double>(matrix.code(row, places[block.k + k]) - matrix.zero(row, 0)) *
              matrix.scale(row, 0));
      }
    };
    return WeightMatrix{1, std::ssize(rows), std::ssize(places), read};
  };
  gemm.encoded.reset();
  return gemm;
}

void define_encoded(Program& program, const Gemm& gemm, const LaneTile& tile, const LaneMap& map) {
  if (!gemm.encoded) return;
  const EncodedWeights& weights = *gemm.encoded;
  const Encoding& encoding = weights.matrix.encoding;
  const int64_t lanes = map.weight_lanes;
  const Variable column{"column", round_up(gemm.columns, 16) / map.columns};
  const EncodedLayout layout{gemm.batch.count * column.count,
                             gemm.blocks() * 16 / map.depth,
                             lanes,
                             std::ssize(map.weights) / lanes * weights.bits() / 32,
                             encoding.blocks(),
                             map.columns};
  const Address address =
      program.add_constant({{DType::int32, {layout.all_words()}}, Storage::i32},
                           weights.id.then(Packing{map.columns, map.depth, 16, true, map.weights}.text()),
                           [=, columns = gemm.columns](std::span<std::byte> memory) {
                             pack_encoded(weights, layout, map, columns,
                                          {reinterpret_cast<uint32_t*>(memory.data()), memory.size() / 4});
                           });

  const Variable k{"k", tile.step_blocks * 16 / map.depth, true};
  const Variable word{"word", layout.words, true};
  const Variable member{"member", program.task().capabilities->subgroup_size};
  const Variable row{"row", map.columns};
  const Offset fragment = tile.column_fragment(gemm, map);
  const Index beside = gemm.batch.index() * column.count + fragment.index();
  const Index down = tile.step(gemm).index() * k.count + k.index();
  const Index at = down * layout.words + word.index();
  const Index quad = (beside * layout.quads() + at / 4) * lanes + member.index() % lanes;
  const std::string codes =
      k.count * layout.words % 4 == 0
          ? fmt::format("ivec4 words = {}; return uint(words[{}]);", program.item_at(address, 4, quad),
                        (at % 4).glsl())
          : fmt::format("return uint({});", program.item_at(address, 1, quad * 4 + at % 4));
  const Index block = encoding.blocks() == 1 ? Index(0) : down / (encoding.block / map.depth);
  program.add_code(fmt::format(
      "uint load_codes({}) {{ {} }}\n\nuint load_units({}) {{ return uint({}); }}\n",
      parameters({gemm.batch, fragment.start, fragment.offset, tile.step(gemm), k, word, member}), codes,
      parameters({gemm.batch, fragment.start, fragment.offset, tile.step(gemm), k, row}),
      program.item_at(address, 1,
                      (beside * layout.blocks + block) * map.columns + row.index() + layout.code_words())));
  program.define({{"CODE_BITS", weights.bits()}, {"CODE_WORDS", layout.words}});
  program.include("weights_encoded.comp");
}

}  // namespace vkfuse
