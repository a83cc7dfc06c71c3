#include "base/error.hpp"
#include "codegen/sweep.hpp"
#include "codegen/taps.hpp"
#include "kernels/offers.hpp"

namespace vkfuse {
namespace {

constexpr int64_t kMostTaps = 81;

struct Tile {
  int64_t height;
  int64_t width;
};

Sweep sweep_of(const Convolution& conv, Tile tile) {
  const Shape& plane = conv.window.output;
  return {{conv.images, conv.window.groups, ceil_div(plane[0], tile.height), ceil_div(plane[1], tile.width)},
          1};
}

// The inputs that `outputs` neighbours need along an axis.
int64_t span(const Window& window, size_t axis, int64_t outputs) {
  return (outputs - 1) * window.stride[axis] + window.kernel[axis];
}

void write_depthwise(Program& program, const Convolution& conv, Tile tile, const Demand& demand) {
  const Window& window = conv.window;
  const Sweep sweep = sweep_of(conv, tile);
  const Variable image{"image", conv.images};
  const Index channel = sweep.quad.lanes();

  const Variable padded_y{"y", span(window, 0, round_up(window.output[0], tile.height))};
  const Variable padded_x{"x", span(window, 1, round_up(window.output[1], tile.width))};
  define_load(program, "load_x", {image, sweep.quad, padded_y, padded_x},
              conv.padded_input(image.index(), channel, padded_y.index(), padded_x.index()));
  const Variable tap_y{"tap_y", window.kernel[0]};
  const Variable tap_x{"tap_x", window.kernel[1]};
  define_load(program, "load_weight", {sweep.quad, tap_y, tap_x},
              {conv.node->inputs[1], {channel, 0, tap_y.index(), tap_x.index()}});
  const Variable y{"y", window.output[0]};
  const Variable x{"x", window.output[1]};
  define_epilogue(program,
                  conv.site({image, sweep.quad, y, x}, {image.index(), channel, y.index(), x.index()}));

  conv.define_window(program);
  program.define({{"TILE_Y", tile.height}, {"TILE_X", tile.width}});
  sweep.define(program);
  program.launch("depthwise.comp", demand.groups, demand.threads);
}

Demand demand_of(const Convolution& conv, Tile tile, int64_t threads) {
  const int64_t outputs = tile.height * tile.width;
  const int64_t loads = span(conv.window, 0, tile.height) * span(conv.window, 1, tile.width);
  return {.groups = ceil_div(sweep_of(conv, tile).items(), threads),
          .threads = threads,
          .bytes = static_cast<double>(threads * outputs * 8 *
                                       (1 + conv.window.stride[0] * conv.window.stride[1])),
          .registers = 40 + 8 * outputs + 4 * span(conv.window, 1, tile.width),
          .instructions = static_cast<double>(30 + 11 * loads + outputs * (4 * conv.taps + 20)),
          .accesses = static_cast<double>(loads + conv.taps + outputs),
          .round_trips = 1 + static_cast<double>(2 * loads + 4 * conv.taps) / 100};
}

}  // namespace

void add_depthwise(const Task& task, const Node& anchor, Candidates& candidates) {
  const Convolution conv(anchor, *task.graph);
  const Window& window = conv.window;
  if (conv.group_inputs != 1 || conv.group_outputs != 1 || window.dilation != Ints{1, 1} ||
      conv.taps > kMostTaps)
    return;
  for (const Tile tile : {Tile{1, 1}, Tile{2, 1}, Tile{1, 2}, Tile{2, 2}, Tile{4, 1}, Tile{4, 2}}) {
    if (tile.height > window.output[0] || tile.width > window.output[1]) continue;
    if (tile.height * tile.width > 1 && std::max(window.stride[0], window.stride[1]) > 2) continue;
    for (const int64_t threads : doublings(32, 256, sweep_of(conv, tile).items())) {
      const Demand demand = demand_of(conv, tile, threads);
      offer(candidates, task, variant_of("depthwise", "{}x{} threads{}", tile.height, tile.width, threads),
            demand, [=](Program& program) { write_depthwise(program, conv, tile, demand); });
    }
  }
}

}  // namespace vkfuse
