// What turns a scatter into a gather.

#include "codegen/epilogue.hpp"
#include "codegen/function.hpp"
#include "kernels/families.hpp"
#include "kernels/offers.hpp"

namespace vkfuse {

void add_last_writer(const Task& task, const Node& anchor, Candidates& candidates) {
  constexpr int64_t kThreads = 128;
  const int64_t size = task.graph->type_of(anchor.outputs[0]).count();
  const Variable writer{"writer", task.graph->type_of(anchor.inputs[0]).count()};
  const Variable quad{"quad", ceil_div(size, 4)};
  const Ints rounds{ceil_div(quad.count, kThreads), ceil_div(writer.count, kThreads),
                    ceil_div(quad.count, kThreads)};
  const Demand demand{.groups = 2 * rounds[0] + rounds[1],
                      .threads = kThreads,
                      .instructions = 30,
                      .accesses = 4,
                      .rounds = 3};
  offer(candidates, task, variant_of("writers", "threads{}", kThreads), demand,
        [=, &anchor](Program& program) {
          define_load(program, "load_place", {writer}, {anchor.inputs[0], {writer.index()}});
          define_epilogue(program, {{quad}, {quad.lanes()}, 0, anchor.outputs[0]});
          program.define({{"SIZE", size}, {"QUADS", quad.count}, {"WRITERS", writer.count}});
          program.add_scratch(quad.count);
          program.launch("last_writer.comp", rounds, kThreads);
        });
}

}  // namespace vkfuse
