#include "codegen/expression.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "codegen/function.hpp"
#include "codegen/library.hpp"
#include "codegen/quantizing.hpp"
#include "executable/executable.hpp"
#include "graph/schema.hpp"

namespace vkfuse {
namespace {

std::string_view family_of(DType dtype) {
  if (is_float(dtype)) return "float";
  return is_long(dtype) ? "long" : "int";
}

// Brings a result in words into the range of a narrower integer.
std::string wrapped(const std::string& value, DType dtype) {
  const bool narrow = !is_float(dtype) && dtype != DType::boolean && dtype != word_type(dtype);
  return narrow ? fmt::format("wrap_{}({})", name_of(dtype), value) : value;
}

// The last input has the type that the op works on, even for `where`.
DType working_type(const Node& node, const Graph& graph) { return graph.type_of(node.inputs.back()).dtype; }

// A string attribute picks among functions: gelu with approximate "tanh" is `float_gelu_tanh`.
std::string form_of(const Node& node) {
  for (const AttrSchema& attr : schema_of(node.op).attrs) {
    if (!attr.choices.empty() && choice_of(node, attr.name) != attr.choices[0])
      return node.op + "_" + to_lower(choice_of(node, attr.name));
  }
  return node.op;
}

// An absent bound costs nothing, and so no shader holds an infinity that a driver might mishandle.
std::string apply_clamp(const Node& node, const Task& task, DType dtype, std::string value) {
  for (const auto& [bound, op] : {std::pair{"min", "max"}, std::pair{"max", "min"}}) {
    const double open = bound == std::string_view("min") ? -HUGE_VAL : HUGE_VAL;
    double limit = node.float_attr(bound, open);
    if (limit == open) continue;
    limit = std::clamp(limit, lowest_of(dtype), highest_of(dtype));
    const bool by_comparison = is_float(dtype) && !std::isnan(limit);
    value = fmt::format("{}({}, {})",
                        function_for(by_comparison ? fmt::format("clamp_{}", bound) : op, dtype, node, task),
                        value, splat(dtype, limit));
  }
  return value;
}

}  // namespace

std::string function_for(std::string_view op, DType dtype) {
  return fmt::format("{}_{}", family_of(dtype), op);
}

std::string function_for(std::string_view op, DType dtype, const Node& node, const Task& task) {
  const std::string gradual = fmt::format("gradual_{}", op);
  return is_float(dtype) && task.underflows_gradually(node) && library_defines(gradual)
             ? gradual
             : function_for(op, dtype);
}

bool has_expression(const Node& node, const Graph& graph) {
  return node.op == "copy" || node.op == "clamp" ||
         library_defines(function_for(form_of(node), working_type(node, graph)));
}

std::string apply_elementwise(const Node& node, Program& program, const Names& operands,
                              const KnownCode& known) {
  const Task& task = program.task();
  const Graph& graph = *task.graph;
  const DType dtype = working_type(node, graph);
  const DType result = graph.type_of(node.outputs[0]).dtype;
  if (const std::optional<std::string> shorter = quantizing_code(node, program, known)) return *shorter;
  if (node.op == "copy") return convert(operands[0], dtype, result);
  if (node.op == "clamp") return apply_clamp(node, task, dtype, operands[0]);
  Names arguments = operands;
  for (const AttrSchema& attr : schema_of(node.op).attrs) {
    if (attr.type != AttrType::string)
      arguments.push_back(float_literal(node.float_attr(attr.name, attr.fallback)));
  }
  return wrapped(fmt::format("{}({})", function_for(form_of(node), dtype, node, task), join(arguments, ", ")),
                 result);
}

std::string convert(const std::string& value, DType from, DType to) {
  if (from == to) return value;
  if (to == DType::boolean) return fmt::format("{}({})", function_for("to_bool", from), value);
  const std::string_view family = family_of(to);
  const std::string moved =
      family == family_of(from) ? value : fmt::format("{}_to_{}({})", family_of(from), family, value);
  if (to == DType::bfloat16) return "round_to_bfloat16(" + moved + ")";
  return to == DType::float16 ? "round_to_half(" + moved + ")" : wrapped(moved, to);
}

std::string select(DType dtype, const std::string& condition, const std::string& chosen,
                   const std::string& otherwise) {
  return fmt::format("{}({}, {}, {})", is_long(dtype) ? "long_mix" : "mix", otherwise, chosen, condition);
}

}  // namespace vkfuse
