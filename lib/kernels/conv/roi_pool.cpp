// The bins of regions that the data chooses.

#include "codegen/epilogue.hpp"
#include "codegen/function.hpp"
#include "codegen/sweep.hpp"
#include "kernels/families.hpp"
#include "kernels/offers.hpp"

namespace vkfuse {
namespace {

void write_roi_pool(Program& program, const Node& node, const Sweep& sweep, const Demand& demand) {
  const Shape& x = program.graph().shape_of(node.inputs[0]);
  const Shape& y = program.graph().shape_of(node.outputs[0]);
  const Variable image{"image", x[0]};
  const Variable down{"down", x[2]};
  const Variable across{"across", x[3]};
  define_load(program, "load_x", {sweep.quad, image, down, across},
              {node.inputs[0], {image.index(), sweep.position[1], down.index(), across.index()}});
  define_load(program, "load_box", {sweep.row}, {node.inputs[1], {sweep.position[0], Index::lane()}});
  define_load(program, "load_image", {sweep.row}, {node.inputs[2], {sweep.position[0]}});
  program.add_code(fmt::format("vec2 bin_of(uint row) {{ return vec2({}, {}); }}\n", sweep.position[3].glsl(),
                               sweep.position[2].glsl()));
  define_epilogue(program, sweep.site(node.outputs[0]));
  program.define({{"IMAGES", x[0]},
                  {"HEIGHT", x[2]},
                  {"WIDTH", x[3]},
                  {"BINS_DOWN", y[2]},
                  {"BINS_ACROSS", y[3]},
                  {"RATIO", node.int_attr("sampling_ratio", 0)},
                  {"AVERAGES", choice_of(node, "mode") == "avg"},
                  {"CENTRED", choice_of(node, "coordinate_transformation_mode") == "half_pixel"}});
  program.define("SCALE", float_literal(node.float_attr("spatial_scale", 1)));
  sweep.define(program);
  program.launch("roi_pool.comp", demand.groups, demand.threads);
}

}  // namespace

void add_roi_pool(const Task& task, const Node& anchor, Candidates& candidates) {
  const Sweep sweep(task.graph->shape_of(anchor.outputs[0]), 1);
  for (const int64_t threads : doublings(64, 256, sweep.items())) {
    const Demand demand{.groups = ceil_div(sweep.items(), threads),
                        .threads = threads,
                        .registers = 64,
                        .instructions = 400,
                        .accesses = 36,
                        .round_trips = 4};
    offer(candidates, task, variant_of("regions", "threads{}", threads), demand,
          [=, &anchor](Program& program) { write_roi_pool(program, anchor, sweep, demand); });
  }
}

}  // namespace vkfuse
