// Running sums, products and log-sum-exps.

#include "codegen/expression.hpp"
#include "executable/executable.hpp"
#include "kernels/offers.hpp"
#include "kernels/rows/reduction.hpp"

namespace vkfuse {
namespace {

void write_scan(Program& program, const Node& node, const Reduction& reduction, size_t axis,
                const Teams& teams) {
  const DType dtype = program.graph().type_of(node.inputs[0]).dtype;
  const auto position_at = [&](const Variable& step) {
    Position position = reduction.sweep.position;
    position[axis] =
        node.int_attr("reverse", 0) != 0 ? Index(reduction.length - 1) - step.index() : step.index();
    return position;
  };
  const Variable any_step{"step", round_up(reduction.length, teams.team * teams.parts)};
  const Variable step{"step", reduction.length};
  const Sweep& sweep = reduction.sweep;
  const auto [op, neutral] = scan_step(node);
  define_number_state(program, dtype);
  define_load(program, "load_x", {sweep.quad, sweep.row, any_step},
              {node.inputs[0], position_at(any_step), {{any_step.index(), step.count}}},
              splat(dtype, neutral));
  define_epilogue(program, {{sweep.quad, sweep.row, step}, position_at(step), sweep.axis, node.outputs[0]});
  program.define("IDENTITY", splat(dtype, neutral));
  program.define("combine", function_for(op, dtype, node, program.task()));
  program.define("RESULT(sum)", is_float(dtype) ? "sum" : convert("sum", word_type(dtype), dtype));
  program.define("EXCLUSIVE", node.int_attr("exclusive", 0) != 0 ? 1 : 0);
  reduction.define(program, teams, 1);
  program.launch("scan.comp", Ints(teams.parts > 1 ? 2 : 1, reduction.groups(teams) * teams.parts),
                 teams.threads);
}

}  // namespace

void add_scan(const Task& task, const Node& anchor, Candidates& candidates) {
  const TensorType& type = task.graph->type_of(anchor.inputs[0]);
  const size_t axis = reduced_axes(NodeView(anchor, *task.graph))[0];
  // The lanes lie along the last other axis that has more than one element.
  std::optional<size_t> lanes;
  for (size_t other = 0; other < type.rank(); ++other)
    lanes = other != axis && type.shape[other] > 1 ? other : lanes;
  const Reduction reduction(type.shape, {axis}, lanes);
  for (const Teams& teams : reduction.teams(*task.capabilities)) {
    Demand demand = reduction.demand(teams, is_long(type.dtype) ? 64 : 32);
    demand.instructions = 3 * demand.instructions + static_cast<double>(6 * teams.team);
    demand.accesses = 3 * demand.accesses + static_cast<double>(teams.team);
    demand.round_trips = 1 + static_cast<double>(reduction.steps(teams)) / 2;
    offer(candidates, task, teams.variant("scan"), demand,
          [=, &anchor](Program& program) { write_scan(program, anchor, reduction, axis, teams); });
  }
}

}  // namespace vkfuse
