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

// The statistics that it finds one after another.
int64_t totals_of(const Node& node) { return node.op == "layer_normalization" ? 2 : 1; }

void write_normalize(Program& program, const Node& node, const Reduction& reduction, const Teams& teams) {
  const Graph& graph = program.graph();
  const Sweep& sweep = reduction.sweep;
  const Variable any_step{"step", round_up(reduction.length, teams.team * teams.parts)};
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
  program.define(
      {{"KEEP", reduction.steps(teams) <= kMostKept}, {"COUNT", element_count(reduction.reduced)}});
  program.define("EPSILON", float_literal(node.float_attr("epsilon", 1e-5)));
  program.define("SHARE", function_for("share", DType::float32, node, program.task()));
  program.define("INVERSE_DEVIATION",
                 function_for("inverse_deviation", DType::float32, node, program.task()));
  program.include("normalize_state.comp");
  reduction.define(program, teams, totals_of(node));
  program.launch("normalize.comp",
                 Ints(teams.parts > 1 ? totals_of(node) + 1 : 1, reduction.groups(teams) * teams.parts),
                 teams.threads);
}

}  // namespace

void add_normalize(const Task& task, const Node& anchor, Candidates& candidates) {
  const std::vector<size_t> axes = reduced_axes(NodeView(anchor, *task.graph));
  const Reduction reduction(task.graph->shape_of(anchor.inputs[0]), axes,
                            best_reduction_axis(task, anchor.inputs[0], axes));
  for (const Teams& teams : reduction.teams(*task.capabilities)) {
    Demand demand = reduction.demand(teams, anchor.op.ends_with("softmax") ? 32 : 16);
    const int64_t steps = reduction.steps(teams);
    demand.instructions *= 3;
    demand.accesses *= 3;
    demand.registers += 12 * std::min(steps, kMostKept);
    if (steps > kMostKept) demand.round_trips = static_cast<double>(steps);
    if (teams.parts > 1) demand.rounds = totals_of(anchor) + 1;
    offer(candidates, task, teams.variant("normalize"), demand,
          [=, &anchor](Program& program) { write_normalize(program, anchor, reduction, teams); });
  }
}

}  // namespace vkfuse
