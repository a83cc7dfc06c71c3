#include "base/error.hpp"
#include "codegen/fragments.hpp"
#include "codegen/taps.hpp"
#include "kernels/gemm/lane_tile.hpp"
#include "kernels/merged/merges.hpp"
#include "kernels/offers.hpp"

namespace vkfuse {
namespace {

enum class Source { loaded, on_vectors, on_matrices };

// The parameters of shaders/merged/plane.comp.
struct PlaneTile {
  Source source;
  int64_t slice;   // quads of a workgroup
  int64_t band;    // rows of a workgroup
  int64_t height;  // rows of a thread's tile
  int64_t threads;

  Variant variant() const {
    constexpr std::array kFamilies{"plane", "plane-fma", "plane-lanes"};
    return variant_of(kFamilies.at(static_cast<size_t>(source)), "{}x{} tile{} threads{}", band, 4 * slice,
                      height, threads);
  }
};

struct Plane {
  const Task* task;
  Convolution conv;
  std::optional<Gemm> before{};
  std::optional<LaneMap> map{};
  const Node* mean = nullptr;
  EpilogueWork first_epilogue{};
  EpilogueWork epilogue{};

  int64_t quads() const { return ceil_div(conv.window.groups, 4); }
  int64_t span(size_t axis, int64_t outputs) const {
    const Window& window = conv.window;
    return (outputs - 1) * window.stride[axis] + (window.kernel[axis] - 1) * window.dilation[axis] + 1;
  }
  int64_t cells(const PlaneTile& tile) const {
    return span(0, tile.band) * span(1, conv.window.output[1]) * tile.slice;
  }
  // The inputs of one channel under a band.
  int64_t pixels(const PlaneTile& tile) const {
    return std::min(span(0, tile.band), conv.window.input[0]) * conv.window.input[1];
  }

  // Tiles as tall as will give each subgroup one, and steps as long as the registers hold.
  LaneTile lane_tile(const PlaneTile& tile, const Gemm& gemm) const {
    const int64_t n = ceil_div(tile.slice, 4);
    const int64_t blocks =
        ceil_div(ceil_div(pixels(tile), 16), tile.threads / task->capabilities->subgroup_size);
    const int64_t m = ceil_div(blocks, ceil_div(blocks, tile.threads > 512 || gemm.a_loads > 1 ? 1 : 4 / n));
    const MachineModel& machine = task->capabilities->machine();
    LaneTile lanes{16 * m, 16 * n};
    for (const int64_t size : step_sizes(gemm)) {
      if (machine.operand_registers * size * (m + n) + (machine.sum_registers + 4) * m * n <=
          (tile.threads > 512 ? 36 : 96))
        lanes.step_blocks = size;
    }
    return lanes;
  }

  int64_t vector_rows(const PlaneTile& tile) const {
    const int64_t rows = ceil_div(pixels(tile) * tile.slice, tile.threads);
    return ceil_div(rows, ceil_div(rows, 4));
  }

  int64_t vector_unroll(const PlaneTile& tile, const Gemm& gemm) const {
    int64_t unroll = task->capabilities->software ? 1 : tile.threads > 512 ? 2 : 4;
    while (ceil_div(gemm.depth, 4) % unroll != 0) --unroll;
    return unroll;
  }

  // What one thread does for the cells.
  Demand filling(const PlaneTile& tile) const {
    if (!before) {
      const int64_t turns = ceil_div(cells(tile), tile.threads);
      const auto instructions = static_cast<double>(22 * turns);
      return {.registers = 24 + 4 * turns,
              .instructions = instructions,
              .accesses = static_cast<double>(2 * turns),
              .code = instructions};
    }
    Demand demand;
    int64_t items = 0;
    int64_t turns = 0;
    if (map && tile.source == Source::on_matrices) {
      const LaneTile lanes = lane_tile(tile, *before);
      const int64_t subgroups = tile.threads / task->capabilities->subgroup_size;
      demand = lanes.demand(*before, *map);
      demand.matrix_macs *= static_cast<double>(ceil_div(pixels(tile), lanes.rows));
      items = lanes.quads(task->capabilities->subgroup_size);
      turns = ceil_div(pixels(tile), lanes.rows * subgroups);
    } else {
      items = vector_rows(tile);
      turns = ceil_div(pixels(tile) * tile.slice, items * tile.threads);
      const auto steps = static_cast<double>(ceil_div(before->depth, 4));
      const int64_t unroll = vector_unroll(tile, *before);
      const double a_loads = static_cast<double>(items) * before->a_loads;
      const double step = static_cast<double>(20 + 16 * items) + a_loads * (before->taps > 1 ? 16 : 6);
      demand = {.registers = 28 + 8 * items + unroll * (8 + 2 * items),
                .instructions = steps * step,
                .accesses = steps * (4 + a_loads),
                .round_trips = steps / static_cast<double>(unroll),
                .code = static_cast<double>(unroll) * step};
    }
    const double ending = static_cast<double>(items) * (first_epilogue.instructions + 10);
    demand.instructions = static_cast<double>(turns) * (demand.instructions + ending) +
                          static_cast<double>(14 * ceil_div(cells(tile), tile.threads));
    demand.accesses =
        static_cast<double>(turns) * (demand.accesses + static_cast<double>(items) * first_epilogue.accesses);
    demand.round_trips *= static_cast<double>(turns);
    demand.code += ending + 20;
    return demand;
  }

  Demand demand(const PlaneTile& tile) const {
    const Window& window = conv.window;
    const int64_t element_bytes = task->halves ? 2 : 4;
    const int64_t tiles = tile.band / tile.height * window.output[1] * tile.slice;
    // Threads with no tile cost nothing, so a partial turn counts in part.
    const double turns = (static_cast<double>(ceil_div(tiles, tile.threads)) +
                          static_cast<double>(tiles) / static_cast<double>(tile.threads)) /
                         2;
    const int64_t inputs =
        std::min(span(0, tile.height), tile.height * window.kernel[0]);  // of a column of taps
    const auto column =
        static_cast<double>(inputs * (task->halves ? 5 : 1) + window.kernel[0] * (1 + 4 * tile.height));
    const double ending = 20 + static_cast<double>(tile.height) * epilogue.instructions;
    Demand demand = filling(tile);
    demand.groups = conv.images * ceil_div(window.output[0], tile.band) * ceil_div(quads(), tile.slice);
    demand.threads = tile.threads;
    demand.shared_bytes =
        cells(tile) * 4 * element_bytes + 16 * (conv.taps * tile.slice + (mean ? tile.threads : 0));
    // Memory comes in sectors of 32 bytes, however narrow the slice.
    const auto sector = static_cast<double>(std::max<int64_t>(32, 4 * tile.slice * element_bytes));
    demand.bytes = (before ? before->bytes(pixels(tile), std::max<int64_t>(16, 4 * tile.slice), element_bytes)
                           : static_cast<double>(pixels(tile)) * sector) +
                   static_cast<double>(tile.band * window.output[1]) * sector;
    // The few workgroups of a mean load no faster than their own units can.
    if (mean && !before)
      demand.bytes *= std::max(1.0, real(task->capabilities->compute_units) / real(demand.groups));
    demand.registers = std::max(demand.registers + 8, 32 + 8 * tile.height);
    demand.instructions +=
        50 + turns * (static_cast<double>(window.kernel[1]) * column + ending) + (mean ? 80 : 0);
    demand.accesses +=
        turns * static_cast<double>(window.kernel[1] * (inputs * element_bytes / 2 + window.kernel[0]) +
                                    tile.height) +
        (mean ? 6 : 0);
    demand.barriers = mean ? 3 : 1;
    demand.code +=
        50 + (unrolls() ? static_cast<double>(window.kernel[1]) : 1) * column + ending + (mean ? 180 : 0);
    return demand;
  }

  bool unrolls() const { return conv.taps <= 9; }

  void define_source(Program& program, const PlaneTile& tile, const Variable& image,
                     const Variable& quad) const {
    const Window& window = conv.window;
    program.define_mode({"LOADED", "ON_VECTORS", "ON_MATRICES"}, static_cast<size_t>(tile.source));
    if (!before) {
      const Variable y{"y", span(0, round_up(window.output[0], tile.band))};
      const Variable x{"x", span(1, window.output[1])};
      define_load(program, "load_x", {image, quad, y, x},
                  conv.padded_input(image.index(), quad.lanes(), y.index(), x.index()));
      return;
    }
    if (map && tile.source == Source::on_matrices) {
      lane_tile(tile, *before).define(program, *before, *map);
    } else {
      define_vector_a(program, *before);
      define_vector_b(program, *before);
      program.define({{"TILE_ROWS", vector_rows(tile)},
                      {"DEPTH_QUADS", ceil_div(before->depth, 4)},
                      {"UNROLL", vector_unroll(tile, *before)}});
    }
    define_epilogue(program, before->site);
    program.define({{"INPUT_HEIGHT", window.input[0]},
                    {"INPUT_WIDTH", window.input[1]},
                    {"PAD_Y", window.pad_begin[0]},
                    {"PAD_X", window.pad_begin[1]}});
  }

  void write(Program& program, const PlaneTile& tile) const {
    const Window& window = conv.window;
    const Variable image{"image", conv.images};
    const Variable quad{"quad", quads()};
    const Variable y{"y", window.output[0]};
    const Variable x{"x", window.output[1]};
    const Variable tap{"tap", conv.taps};
    define_source(program, tile, image, quad);
    define_load(program, "load_weight", {quad, tap}, conv.weight(quad.lanes(), 0, 0, tap.index()));
    Site site = conv.site({image, quad, y, x}, {image.index(), quad.lanes(), y.index(), x.index()});
    if (mean) site.handed_on = mean->inputs[0];
    define_epilogue(program, site);
    if (mean) {
      Position position{image.index(), quad.lanes()};
      position.resize(task->graph->shape_of(mean->outputs[0]).size());
      define_epilogue(program, {.variables = {image, quad},
                                .position = position,
                                .lane_axis = 1,
                                .value = mean->outputs[0],
                                .suffix = "_mean"});
      program.include("column_total.comp");
    }
    program.define("TO_CELL", task->halves ? narrowing_of(program, conv.node->inputs[0]) : "vec4");
    conv.define_window(program);
    program.define({{"QUADS", quad.count},
                    {"SLICE", tile.slice},
                    {"BAND", tile.band},
                    {"TILE_Y", tile.height},
                    {"HALVES", task->halves},
                    {"MEAN", mean != nullptr}});
    program.define("EACH_COLUMN", unrolls() ? "[[unroll]]" : "[[dont_unroll]]");
    program.launch("plane.comp", demand(tile).groups, tile.threads);
  }
};

bool has_plane_kernel(const Node& node, const Graph& graph) {
  if (node.op != "conv2d") return false;
  const Convolution conv(node, graph);
  const Window& window = conv.window;
  // Each band must meet the image.
  const int64_t reach = (window.kernel[0] - 1) * window.dilation[0];
  return conv.is_depthwise() && std::max(window.pad_begin[0], window.pad_end[0]) <= reach;
}

std::optional<Plane> plane_of(const Task& task) {
  const Graph& graph = *task.graph;
  std::vector<const Node*> anchors = task.anchors();
  const Node* mean = anchors.back()->op == "reduce_mean" ? anchors.back() : nullptr;
  if (mean) anchors.pop_back();
  if (anchors.empty() || anchors.size() > 2 || !has_plane_kernel(*anchors.back(), graph)) return std::nullopt;
  const Node& depthwise = *anchors.back();
  if (mean &&
      (!feeds(task, depthwise, *mean) || reduced_axes(NodeView(*mean, graph)) != std::vector<size_t>{2, 3}))
    return std::nullopt;
  Plane plane{.task = &task,
              .conv = Convolution(depthwise, graph),
              .mean = mean,
              .epilogue = epilogue_work(task, {.value = depthwise.outputs[0]})};
  if (anchors.size() == 1) return plane;
  const Node& first = *anchors[0];
  if (first.op != "conv2d" || !feeds(task, first, depthwise) || stores_from(task, first)) return std::nullopt;
  plane.before = gemm_of(first, task);
  if (!plane.before || plane.before->batch.count > 1) return std::nullopt;
  plane.before->site.suffix = "_before";
  plane.before->site.handed_on = depthwise.inputs[0];
  if (task.halves && plane.before->weights) plane.map = lanes_for(task, *plane.before);
  plane.first_epilogue = epilogue_work(task, plane.before->site);
  return plane;
}

// With a mean, only the whole plane.
Ints bands_of(const Plane& plane, int64_t height) {
  const int64_t rows = plane.conv.window.output[0];
  Ints bands;
  for (int64_t count = 1; count <= (plane.mean ? 1 : rows); ++count) {
    const int64_t band = round_up(ceil_div(rows, count), height);
    if ((bands.empty() || band < bands.back()) && (plane.mean || band <= 16)) bands.push_back(band);
  }
  return bands;
}

void add_planes(const Plane& plane, Source source, Candidates& candidates) {
  Offers<Plane, PlaneTile> offers(plane, *plane.task);
  for (const int64_t height : doublings(1, 4, plane.conv.window.output[0])) {
    for (const int64_t band : bands_of(plane, height)) {
      for (const int64_t slice : doublings(1, 8, plane.quads())) {
        const int64_t cells = plane.cells({source, slice, band});
        for (const int64_t threads : doublings(128, 1024, std::max(2 * cells, plane.conv.taps * slice))) {
          if (threads >= plane.conv.taps * slice) offers.consider({source, slice, band, height, threads});
        }
      }
    }
  }
  offers.add_to(candidates);
}

}  // namespace

void add_plane(const Task& task, Candidates& candidates) {
  const std::optional<Plane> plane = plane_of(task);
  if (!plane) return;
  add_planes(*plane, plane->before ? Source::on_vectors : Source::loaded, candidates);
  if (plane->map) add_planes(*plane, Source::on_matrices, candidates);
}

}  // namespace vkfuse
