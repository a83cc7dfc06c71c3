#include "kernels/gemm.hpp"

#include <algorithm>

#include "kernels/taps.hpp"

namespace vkfuse {
namespace {

// K runs over blocks of channels, then taps, then the channels of a block, so that neighbours along K are
// neighbours in memory and the taps of a block find each other's inputs in the cache.
std::optional<Gemm> convolution_gemm(const Node& node, const Graph& graph) {
  const Convolution conv(node, graph);
  const bool depthwise = conv.window.groups > 1 && conv.group_inputs == 1 && conv.group_outputs == 1;
  if (depthwise || (conv.window.groups > 1 && conv.group_outputs % 4 != 0)) return std::nullopt;
  int64_t block = 16;
  while (block > 4 && conv.group_inputs % block != 0) block /= 2;
  Shape pixels = conv.window.output;
  pixels.insert(pixels.begin(), conv.images);

  Gemm gemm{{"batch", conv.window.groups},
            {"row", element_count(pixels)},
            conv.group_outputs,
            round_up(conv.group_inputs, block) * conv.taps};
  const Index group = gemm.batch.index();
  const auto channel_of = [=](const Index& k) { return k / (block * conv.taps) * block + k % block; };
  const auto tap_of = [=](const Index& k) { return k / block % conv.taps; };
  gemm.a = [=](const Index& row, const Index& k) {
    const Position pixel = unflatten(row, pixels);
    Element element = conv.input(pixel[0], group * conv.group_inputs + channel_of(k),
                                 Position(pixel.begin() + 1, pixel.end()), tap_of(k));
    element.guards.push_back({channel_of(k), conv.group_inputs});
    return element;
  };
  gemm.b = [=](const Index& column, const Index& k) {
    Element element = conv.weight(group, column, channel_of(k), tap_of(k));
    element.guards.push_back({channel_of(k), conv.group_inputs});
    return element;
  };
  gemm.taps = conv.taps;
  const Variable quad{"quad", ceil_div(gemm.columns, 4)};
  Position position = unflatten(gemm.row.index(), pixels);
  position.insert(position.begin() + 1, group * conv.group_outputs + quad.lanes());
  gemm.site = conv.site({gemm.batch, gemm.row, quad}, position);
  return gemm;
}

// If B has no batch of its own, the batch of A is more rows.
Gemm product_gemm(const Node& node, const Graph& graph) {
  const Shape& a = graph.shape_of(node.inputs[0]);
  const Shape& b = graph.shape_of(node.inputs[1]);
  const Shape& result = graph.shape_of(node.outputs[0]);
  const bool one_b = element_count(Shape(b.begin(), b.end() - 2)) == 1;
  const Shape batches(result.begin(), one_b ? result.begin() : result.end() - 2);
  const Shape rows(result.begin() + static_cast<ptrdiff_t>(batches.size()), result.end() - 1);

  Gemm gemm{{"batch", element_count(batches)}, {"row", element_count(rows)}, result.back(), a.back()};
  const auto position_of = [=, batch = gemm.batch.index()](const Index& row, const Index& last) {
    Position position = unflatten(batch, batches);
    for (const Index& index : unflatten(row, rows)) position.push_back(index);
    position.push_back(last);
    return position;
  };
  gemm.a = [=, name = node.inputs[0]](const Index& row, const Index& k) {
    Element element{name, broadcast_position(position_of(row, k), a), {{k, a.back()}}};
    element.position.back() = k;
    return element;
  };
  gemm.b = [=, name = node.inputs[1]](const Index& column, const Index& k) {
    Position position = position_of(0, column);
    position[position.size() - 2] = k;
    return Element{name, broadcast_position(position, b), {{k, a.back()}}};
  };
  const Variable quad{"quad", ceil_div(gemm.columns, 4)};
  gemm.site = {{gemm.batch, gemm.row, quad},
               position_of(gemm.row.index(), quad.lanes()),
               result.size() - 1,
               node.outputs[0]};
  return gemm;
}

// A weight's offset is a sum of one term each for its batch, column and k. This lists one variable's terms,
// with -1 for the padding.
Ints offset_terms(const Element& element, const Shape& shape, const Variable& variable, int64_t padded) {
  const Index offset = flatten(element.position, shape);
  Ints terms(padded, -1);
  for (int64_t i = 0; i < variable.count; ++i) {
    const auto holds = [&](const Guard& guard) {
      return guard.index.evaluate(variable.name, i) < guard.count;
    };
    if (std::all_of(element.guards.begin(), element.guards.end(), holds))
      terms[i] = offset.evaluate(variable.name, i);
  }
  return terms;
}

struct WeightOffsets {
  Ints batches;
  Ints columns;
  Ints depths;
};

template <typename T, typename Convert>
void pack_blocks(std::span<const float> weights, const WeightOffsets& offsets, const Packing& packing, T* out,
                 Convert convert) {
  const auto side = static_cast<size_t>(packing.side);
  const Ints& outer = packing.blocks_along_depth ? offsets.columns : offsets.depths;
  const Ints& inner = packing.blocks_along_depth ? offsets.depths : offsets.columns;
  const bool same_order = packing.blocks_along_depth == packing.rows_along_depth;
  for (const int64_t batch : offsets.batches) {
    for (size_t i = 0; i < outer.size(); i += side) {
      for (size_t j = 0; j < inner.size(); j += side) {
        const std::span<const int64_t> down(same_order ? &outer[i] : &inner[j], side);
        const std::span<const int64_t> along(same_order ? &inner[j] : &outer[i], side);
        for (const int64_t a : down) {
          for (const int64_t b : along) *out++ = (a | b) < 0 ? T{} : convert(weights[batch + a + b]);
        }
      }
    }
  }
}

}  // namespace

std::optional<Gemm> gemm_of(const Node& anchor, const Graph& graph) {
  std::optional<Gemm> gemm =
      anchor.op == "mat_mul" ? product_gemm(anchor, graph) : convolution_gemm(anchor, graph);
  if (gemm) gemm->weights = graph.constant(anchor.inputs[1]);
  return gemm;
}

Address add_weights(Program& program, const Gemm& gemm, const Packing& packing) {
  const Variable column{"column", gemm.columns};
  const Variable k{"k", gemm.depth};
  const int64_t columns = round_up(gemm.columns, packing.side);
  const int64_t depth = round_up(gemm.depth, packing.side);
  const auto fill = [=, batch = gemm.batch, source = *gemm.weights,
                     element = gemm.b(column.index(), k.index())](std::span<std::byte> memory) {
    const Tensor weights = source.cast(DType::float32);
    const WeightOffsets offsets{offset_terms(element, weights.shape(), batch, batch.count),
                                offset_terms(element, weights.shape(), column, columns),
                                offset_terms(element, weights.shape(), k, depth)};
    if (packing.storage == Storage::f16) {
      pack_blocks(weights.values<float>(), offsets, packing, reinterpret_cast<uint16_t*>(memory.data()),
                  float_to_half);
    } else {
      pack_blocks(weights.values<float>(), offsets, packing, reinterpret_cast<float*>(memory.data()),
                  std::identity());
    }
  };
  return program.add_constant(packing.storage, gemm.batch.count * columns * depth, fill);
}

void add_gemm(const Task& task, const Node& anchor, Candidates& candidates) {
  const std::optional<Gemm> gemm = gemm_of(anchor, *task.graph);
  if (!gemm) return;
  add_vector_gemm(task, *gemm, candidates);
  if (task.halves && task.capabilities->matrix && gemm->weights) add_matrix_gemm(task, *gemm, candidates);
}

}  // namespace vkfuse
