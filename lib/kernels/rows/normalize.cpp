#include <algorithm>

#include "base/error.hpp"
#include "codegen/expression.hpp"
#include "graph/geometry.hpp"
#include "kernels/offers.hpp"
#include "kernels/rows/reduction.hpp"

namespace vkfuse {
namespace {

// The longest row that a thread keeps in registers, in quads.
constexpr int64_t kMostKept = 8;

void write_normalize(Program& program, const Node& node, const Reduction& reduction, int64_t team,
                     int64_t threads) {
  const Graph& graph = program.graph();
  const Sweep& sweep = reduction.sweep;
  const Variable any_step{"step", round_up(reduction.length, team)};
  const Element input = reduction.element(node.inputs[0], any_step.index());
  define_load(program, "load_x", {sweep.quad, sweep.row, any_step}, input);
  program.add_code(fmt::format("bvec4 real(uint step) {{ return {}; }}\n", lane_condition(input.guards)));

  const Variable step{"step", reduction.length};
  Site site{{sweep.quad, sweep.row, step},
            reduction.element(node.inputs[0], step.index()).position,
            reduction.lane_axis,
            node.outputs[0]};
  const auto broadcast = [&](size_t i) {
    return Element{node.inputs[i], broadcast_position(site.position, graph.shape_of(node.inputs[i]))};
  };
  if (node.has_input(1)) site.scale = broadcast(1);
  if (node.has_input(2)) site.bias = broadcast(2);
  define_epilogue(program, site);

  const Names ops{"softmax", "log_softmax", "layer_normalization", "rms_normalization"};
  program.define_mode({"SOFTMAX", "LOG_SOFTMAX", "LAYER_NORM", "RMS_NORM"},
                      std::find(ops.begin(), ops.end(), node.op) - ops.begin());
  program.define({{"KEEP", any_step.count / team <= kMostKept}, {"COUNT", element_count(reduction.reduced)}});
  program.define("EPSILON", float_literal(node.float_attr("epsilon", 1e-5)));
  program.define("SHARE", function_for("share", DType::float32, node, program.task()));
  program.define("INVERSE_DEVIATION",
                 function_for("inverse_deviation", DType::float32, node, program.task()));
  program.include("normalize_state.comp");
  reduction.define(program, team);
  program.launch("normalize.comp", ceil_div(sweep.items(), threads / team), threads);
}

}  // namespace

void add_normalize(const Task& task, const Node& anchor, Candidates& candidates) {
  const std::vector<size_t> axes = reduced_axes(NodeView(anchor, *task.graph));
  const Reduction reduction(task.graph->shape_of(anchor.inputs[0]), axes,
                            best_reduction_axis(task, anchor.inputs[0], axes));
  for (const auto& sizes : reduction.teams()) {
    Demand demand = reduction.demand(sizes.first, sizes.second, anchor.op.ends_with("softmax") ? 32 : 16);
    const int64_t steps = ceil_div(reduction.length, sizes.first);
    demand.instructions *= 3;
    demand.accesses *= 3;
    demand.registers += 12 * std::min(steps, kMostKept);
    if (steps > kMostKept) demand.round_trips = static_cast<double>(steps);
    offer(candidates, task, variant_of("normalize", "team{} threads{}", sizes.first, sizes.second), demand,
          [=, &anchor](Program& program) {
            write_normalize(program, anchor, reduction, sizes.first, sizes.second);
          });
  }
}

}  // namespace vkfuse
