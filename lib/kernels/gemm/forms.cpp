#include "kernels/gemm/forms.hpp"

#include <algorithm>
#include <cmath>

#include "graph/ops/support.hpp"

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
DepthOrder channels_last(const Convolution& conv, int64_t block = 16) {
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

// For a picture of up to four channels: a quad is one tap.
DepthOrder whole_pixels(const Convolution& conv) {
  const Shape kernel{conv.window.kernel[0], round_up(conv.window.kernel[1], 4)};
  return {4 * element_count(kernel), [](const Index& k) { return k % 4; },
          [=](const Index& k) { return unflatten(k / 4, kernel); }};
}

Gemm convolution_gemm(const Convolution& conv, const DepthOrder& order) {
  const Shape pixels = joined({conv.images}, conv.window.output);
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

// A convolution along one axis has pictures of one column.
Windows windows_of(const Convolution& conv, const Gemm& gemm, int64_t cell_quads) {
  const Window& window = conv.window;
  const size_t rank = window.kernel.size();
  const auto pair = [&](const Ints& sizes) { return Windows::Pair{sizes[0], rank == 2 ? sizes[1] : 1}; };
  const Index group = gemm.batch.index();
  const auto input = [=](const Index& image, const Index& y, const Index& x, const Index& channel) {
    Element element{
        conv.node->inputs[0], {image, group * conv.group_inputs + channel}, {{channel, conv.group_inputs}}};
    for (size_t axis = 0; axis < rank; ++axis) {
      element.position.push_back((axis == 0 ? y : x) - window.pad_begin[axis]);
      element.guards.push_back({element.position.back(), window.input[axis]});
    }
    return Elements{element};
  };
  const auto site = [=, variables = gemm.site.variables](const Index& image, const Index& y, const Index& x) {
    Position position{image, group * conv.group_outputs + variables[2].lanes(), y, x};
    position.resize(2 + rank);
    return conv.site(variables, position);
  };
  return {conv.images,
          pair(window.output),
          pair(window.kernel),
          pair(window.stride),
          pair(window.dilation),
          cell_quads,
          input,
          site};
}

bool has_windows(const Convolution& conv) {
  return !conv.transposed && conv.taps > 1 && conv.window.kernel.size() <= 2;
}

}  // namespace

Gemm gemm_by_channels(const Convolution& conv, int64_t block_depth) {
  Gemm gemm = convolution_gemm(conv, channels_last(conv, block_depth));
  if (has_windows(conv) && conv.group_inputs % block_depth == 0) gemm.windows = windows_of(conv, gemm, 4);
  return gemm;
}

std::optional<Gemm> gemm_by_pixels(const Convolution& conv) {
  if (!has_windows(conv) || conv.window.kernel.size() != 2 || conv.group_inputs > 4) return std::nullopt;
  Gemm gemm = convolution_gemm(conv, whole_pixels(conv));
  gemm.windows = windows_of(conv, gemm, 1);
  return gemm;
}

Gemm gemm_by_taps(const Convolution& conv) { return convolution_gemm(conv, taps_last(conv)); }

// An output of a transposed convolution meets only the taps whose places leave one remainder by the stride.
// Each such phase is a product with those few taps. Where all have as many they read the same inputs, and so
// stand side by side as the columns of one.
Gemm phased_gemm(const Convolution& conv) {
  const Window& window = conv.window;
  const size_t rank = window.stride.size();
  Convolution phase = conv;
  Shape cells{conv.images};
  bool is_even = conv.group_outputs % 16 == 0;
  for (size_t axis = 0; axis < rank; ++axis) {
    is_even &= window.kernel[axis] % window.stride[axis] == 0;
    phase.window.kernel[axis] = ceil_div(window.kernel[axis], window.stride[axis]);
    cells.push_back(
        ceil_div(window.output[axis] + window.pad_begin[axis] % window.stride[axis], window.stride[axis]));
  }
  phase.taps = element_count(phase.window.kernel);
  const DepthOrder order = channels_last(phase);
  const int64_t beside = is_even ? element_count(window.stride) : 1;
  const int64_t apart = element_count(window.stride) / beside;
  Gemm gemm{{"batch", window.groups * apart},
            {"row", element_count(cells)},
            beside * conv.group_outputs,
            order.depth};
  const Index batch = gemm.batch.index();
  const Index group = batch / apart;
  const auto remainders_of = [=](const Index& column) {
    return unflatten(is_even ? column / conv.group_outputs : batch % apart, window.stride);
  };
  const auto output_of = [=](const Index& column) { return is_even ? column % conv.group_outputs : column; };
  const auto tap_at = [=](const Index& column, const Index& k) {
    Position tap = order.tap(k);
    for (size_t axis = 0; axis < rank; ++axis)
      tap[axis] = tap[axis] * window.stride[axis] + remainders_of(column)[axis];
    return tap;
  };
  gemm.a = {[=](const Index& row, const Index& k) {
    const Position cell = unflatten(row, cells);
    Element element{conv.node->inputs[0],
                    {cell[0], group * conv.group_inputs + order.channel(k)},
                    {{order.channel(k), conv.group_inputs}}};
    for (size_t axis = 0; axis < rank; ++axis) {
      element.position.push_back(cell[axis + 1] + window.pad_begin[axis] / window.stride[axis] -
                                 order.tap(k)[axis]);
      element.guards.push_back({element.position.back(), window.input[axis]});
      element.guards.push_back({tap_at(0, k)[axis], window.kernel[axis]});
    }
    return element;
  }};
  // A tap past the kernel finds some other weight, and meets a zero.
  gemm.b = [=](const Index& column, const Index& k) {
    Element element = conv.weight(group, output_of(column), order.channel(k), tap_at(column, k));
    element.guards.push_back({order.channel(k), conv.group_inputs});
    return element;
  };
  gemm.taps = phase.taps;
  const Variable quad{"quad", ceil_div(gemm.columns, 4)};
  const Position cell = unflatten(gemm.row.index(), cells);
  const Position remainders = remainders_of(quad.index() * 4);
  Position position{cell[0], group * conv.group_outputs + output_of(quad.lanes())};
  Guards real;
  for (size_t axis = 0; axis < rank; ++axis) {
    position.push_back(cell[axis + 1] * window.stride[axis] + remainders[axis] -
                       window.pad_begin[axis] % window.stride[axis]);
    real.push_back({position.back(), window.output[axis]});
  }
  gemm.site = conv.site({gemm.batch, gemm.row, quad}, position);
  gemm.site.guards = real;
  return gemm;
}

bool has_phases(const Convolution& conv, const Task& task) {
  const auto magnitude = task.facts->magnitudes.find(conv.node->inputs[1]);
  return conv.transposed && element_count(conv.window.stride) > 1 &&
         element_count(conv.window.dilation) == 1 && std::ranges::min(conv.window.pad_begin) >= 0 &&
         magnitude != task.facts->magnitudes.end() && std::isfinite(magnitude->second);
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

}  // namespace vkfuse
