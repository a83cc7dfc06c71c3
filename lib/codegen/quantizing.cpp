#include "codegen/quantizing.hpp"

#include <cmath>

#include "codegen/function.hpp"
#include "executable/executable.hpp"

namespace vkfuse {
namespace {

// A value as another one plus a constant.
struct Shifted {
  std::string value;
  double by = 0;
};

// The operand of `op` with a single constant, or else the value itself.
Shifted before(const std::string& value, std::string_view op, const Task& task) {
  const Node* node = task.producer(value);
  const Tensor* constant = node && node->op == op ? task.graph->constant(node->inputs[1]) : nullptr;
  if (!constant || constant->count() != 1 ||
      task.graph->shape_of(node->inputs[0]) != task.graph->shape_of(value))
    return {value};
  return {node->inputs[0], constant->get_double(0)};
}

// Whether a round_div gives whole numbers that lie between these once `zero` is added.
bool rounds_within(const Node& rounding, double zero, double lowest, double highest) {
  return zero == std::floor(zero) && std::abs(zero) <= 0x1p16 &&
         rounding.float_attr("min", -HUGE_VAL) + zero >= lowest &&
         rounding.float_attr("max", HUGE_VAL) + zero <= highest;
}

// The rounded steps and their zero point, if the node casts their sum to a short integer that holds it.
std::optional<Shifted> steps_of_cast(const Node* cast, const Task& task) {
  if (!cast || cast->op != "copy") return std::nullopt;
  const DType dtype = task.graph->type_of(cast->outputs[0]).dtype;
  const Shifted steps = before(cast->inputs[0], "add", task);
  const Node* rounding = task.producer(steps.value);
  if (is_float(dtype) || size_of(dtype) > 2 || dtype == DType::boolean || !rounding ||
      rounding->op != "round_div" || !rounds_within(*rounding, steps.by, lowest_of(dtype), highest_of(dtype)))
    return std::nullopt;
  return steps;
}

// The divisor of a round_div, if it is a tame constant and the bounds are near.
std::optional<double> tame_divisor(const Node& rounding, const Task& task) {
  const Tensor* constant = task.graph->constant(rounding.inputs[1]);
  const double divisor = constant && constant->count() == 1 ? constant->get_double(0) : 0;
  const double least = rounding.float_attr("min", 0);
  const double most = rounding.float_attr("max", 0);
  if (!(divisor > 0x1p-60 && divisor < 0x1p60) || !rounds_within(rounding, 0, -0x1p16, 0x1p16) ||
      least != std::floor(least) || most != std::floor(most) ||
      task.graph->shape_of(rounding.inputs[0]) != task.graph->shape_of(rounding.outputs[0]))
    return std::nullopt;
  return divisor;
}

// What such a round_div rounds.
std::string bounded_quotient(const Node& rounding, double divisor, Program& program, const KnownCode& known) {
  const std::string least = program.scalar("min of " + rounding.outputs[0], rounding.float_attr("min", 0));
  const std::string most = program.scalar("max of " + rounding.outputs[0], rounding.float_attr("max", 0));
  if (divisor == 1)
    return fmt::format("between({}, vec4({}), vec4({}))", known(rounding.inputs[0]), least, most);
  return fmt::format("bounded_quotient({}, {}, {}, {})", known(rounding.inputs[0]),
                     program.scalar(rounding.inputs[1], divisor), least, most);
}

std::string codes_of(const Shifted& steps, Program& program, const KnownCode& known) {
  const Node& rounding = *program.task().producer(steps.value);
  const std::optional<double> divisor = tame_divisor(rounding, program.task());
  const std::string zero = program.scalar("zero of " + steps.value, steps.by);
  if (divisor && *divisor != 1 && rounding.float_attr("min", 0) == 0 &&
      rounding.float_attr("max", 0) == 255) {
    return fmt::format("nearest_byte({}, {}, int({}))", known(rounding.inputs[0]),
                       program.scalar(rounding.inputs[1], *divisor), zero);
  }
  return fmt::format("nearest_int({}, int({}))",
                     divisor ? bounded_quotient(rounding, *divisor, program, known) : known(steps.value),
                     zero);
}

}  // namespace

std::optional<std::string> quantizing_code(const Node& node, Program& program, const KnownCode& known) {
  const Task& task = program.task();
  if (node.op == "round_div") {
    const std::optional<double> divisor = tame_divisor(node, task);
    if (!divisor) return std::nullopt;
    return "nearest_whole(" + bounded_quotient(node, *divisor, program, known) + ")";
  }
  if (const std::optional<Shifted> steps = steps_of_cast(&node, task))
    return codes_of(*steps, program, known);
  // Codes as floats, less their zero point, are those steps again.
  const Shifted widened = before(node.outputs[0], "sub", task);
  const Node* widening = task.producer(widened.value);
  if (!widening || widening->op != "copy" || task.graph->type_of(widened.value).dtype != DType::float32)
    return std::nullopt;
  const std::optional<Shifted> steps = steps_of_cast(task.producer(widening->inputs[0]), task);
  return steps && steps->by == widened.by ? std::optional(known(steps->value)) : std::nullopt;
}

}  // namespace vkfuse
