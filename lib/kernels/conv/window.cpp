#include "base/error.hpp"
#include "codegen/sweep.hpp"
#include "codegen/taps.hpp"
#include "graph/whole_numbers.hpp"
#include "kernels/offers.hpp"

namespace vkfuse {
namespace {

constexpr int64_t kMostUnrolledTaps = 49;

// Adds `counts(row, tap)`: whether a tap takes part in an average. With count_include_pad the padding does,
// but not what a window of ceil_mode reaches beyond it.
void define_counts(Program& program, const Convolution& pool, const Element& input,
                   const Variables& variables) {
  Guards guards = input.guards;
  if (pool.node->int_attr("count_include_pad", 0) != 0) {
    guards.clear();
    const Window& window = pool.window;
    for (size_t axis = 0; axis < window.input.size(); ++axis) {
      guards.push_back({input.position[axis + 2] + window.pad_begin[axis],
                        window.pad_begin[axis] + window.input[axis] + window.pad_end[axis]});
    }
  }
  program.add_code(fmt::format("bool counts({}) {{ return {}; }}\n", parameters(variables),
                               uniform_condition(guards).value_or("")));
}

// The bytes that a value is made of, if it grows with them. Adds `float_of_codes`, which makes it.
std::optional<std::string> define_codes(Program& program, const std::string& value) {
  const Graph& graph = program.graph();
  const ProducerOf producer = [&](const std::string& name) { return program.task().producer(name); };
  const Node* scaling = producer(value);
  const Tensor* scale = scaling && scaling->op == "mul" ? graph.constant(scaling->inputs[1]) : nullptr;
  const double unit =
      scale && scale->type().count() == 1 && scale->dtype() == DType::float32 ? scale->get_double(0) : 0;
  if (!(unit > 0x1p-60 && unit < 0x1p60)) return std::nullopt;
  const std::optional<ByteSteps> steps = as_byte_steps(scaling->inputs[0], graph, producer);
  if (!steps || !steps->zero || graph.shape_of(steps->bytes) != graph.shape_of(value) ||
      std::ranges::count(program.task().nodes, "transpose", &Node::op) > 0)
    return std::nullopt;
  program.add_code(
      fmt::format("vec4 float_of_codes(ivec4 x) {{ return float_mul(vec4(x - ({})), vec4({})); }}\n",
                  *steps->zero, float_literal(unit)));
  return steps->bytes;
}

// Adds `load_x`. Selecting each lane of each tap, or converting it, would take longer than the loads do.
void define_taps(Program& program, const Convolution& conv, const Variables& variables, Element input) {
  const bool repeats = conv.can_repeat_edges();
  const std::optional<std::string> codes = repeats ? define_codes(program, input.value) : std::nullopt;
  program.define("OF_CODES", codes ? 1 : 0);
  if (!repeats)
    return define_load(program, "load_x", variables, input,
                       conv.node->op == "max_pool" ? "vec4(LOWEST)" : "");
  Function function(program);
  for (size_t axis = 0; axis < conv.window.input.size(); ++axis) {
    Index& place = input.position[axis + 2];
    const int64_t size = conv.window.input[axis];
    if (place.within(size)) continue;
    place = Index::variable(
        function.let("uint", "place", fmt::format("uint(clamp(int({}), 0, {}))", place.glsl(), size - 1)),
        size);
  }
  function.line("return " + function.read(codes.value_or(input.value), input.position) + ";");
  function.finish(fmt::format("{} load_x({})", codes ? "ivec4" : "vec4", parameters(variables)));
}

void write_window(Program& program, const Convolution& conv, const Sweep& sweep, const Demand& demand) {
  const std::string& op = conv.node->op;
  const Variable step{"tap", conv.group_inputs * conv.taps};
  const Index group = sweep.position[1] / conv.group_outputs;
  const Index channel = step.index() / conv.taps;
  const Index tap = step.index() % conv.taps;
  const Element input = conv.input(sweep.position[0], group * conv.group_inputs + channel,
                                   Position(sweep.position.begin() + 2, sweep.position.end()), tap);
  define_taps(program, conv, {sweep.quad, sweep.row, step}, input);
  if (op == "average_pool") define_counts(program, conv, input, {sweep.row, step});
  if (conv.node->has_input(1)) {
    define_load(program, "load_weight", {sweep.quad, step},
                conv.weight(group, sweep.position[1] % conv.group_outputs, channel, tap));
  }
  define_epilogue(program, conv.site({sweep.quad, sweep.row}, sweep.position));
  program.define_mode({"MAXIMUM", "AVERAGE", "WEIGHTED"},
                      op == "max_pool" ? 0 : 2 - (op == "average_pool" ? 1 : 0));
  program.define("TAPS", step.count);
  program.define("UNROLL", step.count <= kMostUnrolledTaps ? "[[unroll]]" : "");
  sweep.define(program);
  program.launch("window.comp", demand.groups, demand.threads);
}

}  // namespace

void add_window(const Task& task, const Node& anchor, Candidates& candidates) {
  const Convolution conv(anchor, *task.graph);
  const Sweep sweep(task.graph->shape_of(anchor.outputs[0]), 1);
  const auto taps = static_cast<double>(conv.group_inputs * conv.taps);
  for (const int64_t threads : doublings(64, 256, sweep.items())) {
    const Demand demand{.groups = ceil_div(sweep.items(), threads),
                        .threads = threads,
                        .registers = 64,
                        .instructions = 40 + 25 * taps,
                        .accesses = 2 * taps + 2,
                        .round_trips = 1 + taps / 12};
    offer(candidates, task, variant_of("window", "threads{}", threads), demand,
          [=](Program& program) { write_window(program, conv, sweep, demand); });
  }
}

}  // namespace vkfuse
