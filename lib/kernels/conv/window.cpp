#include "base/error.hpp"
#include "codegen/sweep.hpp"
#include "codegen/taps.hpp"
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

void write_window(Program& program, const Convolution& conv, const Sweep& sweep, const Demand& demand) {
  const std::string& op = conv.node->op;
  const Variable step{"tap", conv.group_inputs * conv.taps};
  const Index group = sweep.position[1] / conv.group_outputs;
  const Index channel = step.index() / conv.taps;
  const Index tap = step.index() % conv.taps;
  const Element input = conv.input(sweep.position[0], group * conv.group_inputs + channel,
                                   Position(sweep.position.begin() + 2, sweep.position.end()), tap);
  define_load(program, "load_x", {sweep.quad, sweep.row, step}, input,
              op == "max_pool" ? "vec4(LOWEST)" : "");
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
