#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "codegen/expression.hpp"
#include "executable/executable.hpp"
#include "graph/geometry.hpp"
#include "kernels/offers.hpp"
#include "kernels/rows/reduction.hpp"

namespace vkfuse {
namespace {

constexpr int64_t kMostUnrolled = 16;

bool finds_index(const Node& node) { return has_trait(node, trait::kFindsIndex); }

// The elementwise op that combines two values, and the value that it leaves unchanged.
std::pair<std::string, std::string> combination_of(const Node& node, DType dtype) {
  if (node.op == "reduce_prod") return {"mul", splat(dtype, 1)};
  if (node.op != "reduce_max" && node.op != "reduce_min") return {"add", splat(dtype, 0)};
  const bool greatest = node.op == "reduce_max";
  const std::string op = greatest ? "max" : "min";
  if (is_float(dtype)) return {op, greatest ? "vec4(LOWEST)" : "-vec4(LOWEST)"};
  return {op, splat(word_type(dtype), greatest ? -HUGE_VAL : HUGE_VAL)};
}

void define_value_state(Program& program, const Node& node, const Reduction& reduction,
                        const Variables& variables) {
  const DType dtype = program.graph().type_of(node.inputs[0]).dtype;
  const auto [op, identity] = combination_of(node, dtype);
  define_number_state(program, dtype);
  program.define("IDENTITY", identity);
  program.define("combine", function_for(op, dtype, node, program.task()));
  program.define("TURN", function_for("turn", dtype));
  const std::string mean =
      fmt::format("{}(total, vec4({}))", function_for("div", dtype, node, program.task()),
                  float_literal(static_cast<double>(element_count(reduction.reduced))));
  const std::string total = is_float(dtype) ? "total" : convert("total", word_type(dtype), dtype);
  program.define("RESULT(total)", node.op == "reduce_mean" ? mean : total);
  define_load(program, "element", variables, reduction.element(node.inputs[0], variables[2].index()),
              "IDENTITY");
}

void define_index_state(Program& program, const Node& node, const Reduction& reduction,
                        const Variables& variables) {
  program.define("State", "Best");
  define_state_words(program, "floatBitsToUint(state.value)", "uvec4(state.index)",
                     "Best(uintBitsToFloat(first), ivec4(second))");
  program.define("IDENTITY", "Best(vec4(0.0), ivec4(-1))");
  program.define("combine(a, b)",
                 fmt::format("best_of(a, b, {})", node.int_attr("select_last_index", 0) != 0));
  program.define("TURN", "best_turn");
  program.define("RESULT(total)", "int_to_long(total.index)");
  const Element element = reduction.element(node.inputs[0], variables[2].index());
  const Index& index = element.position[reduced_axes(NodeView(node, program.graph()))[0]];
  Function function(program);
  const std::string value = function.read(element.value, element.position);
  function.line(fmt::format("return Best({}({}), mix(ivec4(-1), {}, {}));",
                            node.op == "arg_min" ? "float_neg" : "", value, lane_values(index),
                            lane_condition(element.guards)));
  function.finish("Best element(" + parameters(variables) + ")");
}

// The kept position, less the reduced axes where the op drops them.
Site site_of(const Node& node, const Graph& graph, const Reduction& reduction) {
  Site site = reduction.sweep.site(node.outputs[0]);
  if (graph.shape_of(node.outputs[0]).size() == site.position.size()) return site;
  const std::vector<size_t> axes = reduced_axes(NodeView(node, graph));
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    site.position.erase(site.position.begin() + static_cast<ptrdiff_t>(*axis));
    if (site.lane_axis && *axis < *site.lane_axis) --*site.lane_axis;
  }
  return site;
}

void write_reduce(Program& program, const Node& node, const Reduction& reduction, const Teams& teams) {
  const int64_t steps = reduction.steps(teams);
  const int64_t unroll =
      ceil_div(steps, ceil_div(steps, program.task().capabilities->software ? 2 : kMostUnrolled));
  const Variables variables{reduction.sweep.quad,
                            reduction.sweep.row,
                            {"step", round_up(steps, unroll) * teams.team * teams.parts}};
  (finds_index(node) ? define_index_state : define_value_state)(program, node, reduction, variables);
  define_epilogue(program, site_of(node, program.graph(), reduction));
  program.define("UNROLL", unroll);
  reduction.define(program, teams, 1);
  const int64_t groups = reduction.groups(teams);
  program.launch("reduce.comp", teams.parts > 1 ? Ints{groups * teams.parts, groups} : Ints{groups},
                 teams.threads);
}

}  // namespace

void add_reduce(const Task& task, const Node& anchor, Candidates& candidates) {
  const TensorType& type = task.graph->type_of(anchor.inputs[0]);
  const std::vector<size_t> axes = reduced_axes(NodeView(anchor, *task.graph));
  const Reduction reduction(type.shape, axes, best_reduction_axis(task, anchor.inputs[0], axes));
  const int64_t state_bytes = finds_index(anchor) || is_long(type.dtype) ? 32 : 16;
  for (const Teams& teams : reduction.teams(*task.capabilities)) {
    offer(candidates, task, teams.variant("reduce"), reduction.demand(teams, state_bytes),
          [=, &anchor](Program& program) { write_reduce(program, anchor, reduction, teams); });
  }
}

}  // namespace vkfuse
