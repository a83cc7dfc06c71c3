#include "kernels/gemm/gemm.hpp"

#include <algorithm>

#include "codegen/taps.hpp"

namespace vkfuse {
namespace {

// Where each k of a convolution's product lies in its kernel.
struct DepthOrder {
  int64_t depth;
  std::function<Index(const Index&)> channel;
  std::function<Position(const Index&)> tap;
};

// K runs over blocks of channels, then taps, then the channels of a block, so that neighbours along K are
// neighbours in memory and the taps of a block find each other's inputs in the cache.
DepthOrder channels_last(const Convolution& conv) {
  int64_t block = 16;
  while (block > 4 && conv.group_inputs % block != 0) block /= 2;
  return {round_up(conv.group_inputs, block) * conv.taps,
          [=](const Index& k) { return k / (block * conv.taps) * block + k % block; },
          [=](const Index& k) { return unflatten(k / block % conv.taps, conv.window.kernel); }};
}

// For a picture as the host writes it: a quad is four neighbouring taps of one channel.
DepthOrder taps_last(const Convolution& conv) {
  Shape kernel = conv.window.kernel;
  kernel.back() = round_up(kernel.back(), 4);
  const int64_t taps = element_count(kernel);
  return {conv.group_inputs * taps, [=](const Index& k) { return k / taps; },
          [=](const Index& k) { return unflatten(k % taps, kernel); }};
}

Gemm convolution_gemm(const Convolution& conv, const DepthOrder& order) {
  Shape pixels = conv.window.output;
  pixels.insert(pixels.begin(), conv.images);
  Gemm gemm{{"batch", conv.window.groups}, {"row", element_count(pixels)}, conv.group_outputs, order.depth};
  const Index group = gemm.batch.index();
  const auto guarded = [=](Element element, const Index& k) {
    element.guards.push_back({order.channel(k), conv.group_inputs});
    element.guards.push_back({order.tap(k).back(), conv.window.kernel.back()});
    return element;
  };
  gemm.a = {[=](const Index& row, const Index& k) {
    const Position pixel = unflatten(row, pixels);
    return guarded(conv.input(pixel[0], group * conv.group_inputs + order.channel(k),
                              Position(pixel.begin() + 1, pixel.end()), order.tap(k)),
                   k);
  }};
  gemm.b = [=](const Index& column, const Index& k) {
    return guarded(conv.weight(group, column, order.channel(k), order.tap(k)), k);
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
  gemm.a = {[=, name = node.inputs[0]](const Index& row, const Index& k) {
    Element element{name, broadcast_position(position_of(row, k), a), {{k, a.back()}}};
    element.position.back() = k;
    return element;
  }};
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
    if (task.facts->tied.contains(anchor.inputs[1])) gemm.tied = anchor.inputs[1];
    gemm.weights = [=, batch = gemm.batch, source = *weights] {
      const auto terms = [&](const Variable& variable) {
        return offset_terms(element, source.shape(), variable);
      };
      return WeightMatrix{source.cast(DType::float32), terms(batch), terms(column), terms(k)};
    };
  }
  if (loads_a) gemm.count_loads(task);
  return gemm;
}

}  // namespace

void Gemm::count_loads(const Task& task) {
  Program trial(task);
  Function(trial).read_any(a_at(row.index(), Variable{"k", ceil_div(depth, 4)}.lanes()));
  a_loads = static_cast<double>(std::max<int64_t>(1, trial.accesses()));
}

Elements Gemm::a_at(const Index& at_row, const Index& k) const {
  Elements elements;
  for (const GemmOperand& part : a) elements.push_back(part(at_row, k));
  return elements;
}

double Gemm::bytes(int64_t tile_rows, int64_t tile_columns, int64_t element_bytes) const {
  // The taps along one row of the kernel find each other's inputs in the cache.
  const double a_lines =
      static_cast<double>(std::min(tile_rows, row.count)) / static_cast<double>(std::min<int64_t>(taps, 3));
  return (a_lines + static_cast<double>(std::min(tile_columns, columns))) *
         static_cast<double>(depth * element_bytes);
}

std::optional<Gemm> gemm_of(const Node& anchor, const Task& task, bool loads_a) {
  if (anchor.op == "mat_mul") return completed(product_gemm(anchor, *task.graph), anchor, task, loads_a);
  const Convolution conv(anchor, *task.graph);
  if (conv.window.groups > 1 && conv.group_outputs % 4 != 0) return std::nullopt;
  Gemm by_channels = completed(convolution_gemm(conv, channels_last(conv)), anchor, task, loads_a);
  if (by_channels.a_loads < 4 || conv.window.kernel.back() < 3) return by_channels;
  Gemm by_taps = completed(convolution_gemm(conv, taps_last(conv)), anchor, task, loads_a);
  const auto loads = [](const Gemm& gemm) { return gemm.a_loads * static_cast<double>(gemm.depth); };
  return loads(by_taps) <= loads(by_channels) ? by_taps : by_channels;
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
  add_vector_gemm(task, gemm, candidates);
  add_tiled_gemm(task, gemm, candidates);
  add_lane_gemm(task, gemm, candidates);
  add_staged_gemm(task, gemm, candidates);
}

void add_gemm(const Task& task, const Node& anchor, Candidates& candidates) {
  if (const std::optional<Gemm> gemm = gemm_of(anchor, task)) add_gemm_variants(task, *gemm, candidates);
}

}  // namespace vkfuse
