#include "base/error.hpp"
#include "codegen/sweep.hpp"
#include "kernels/offers.hpp"

namespace vkfuse {

void add_elementwise(const Task& task, Candidates& candidates) {
  const std::string& first = task.results[0].name;
  const Shape& shape = task.graph->shape_of(first);
  const auto stores = [&](Program& program, size_t axis) {
    define_stores(program, Sweep(shape, axis).site(first));
  };
  const Sweep sweep(shape, best_lane_axis(task, shape, task.wanted_axis, stores));
  for (const int64_t threads : doublings(64, 512, sweep.items())) {
    const Demand demand{
        .groups = ceil_div(sweep.items(), threads), .threads = threads, .instructions = 30, .accesses = 3};
    offer(candidates, task, variant_of("elementwise", "threads{}", threads), demand, [=](Program& program) {
      define_stores(program, sweep.site(first));
      sweep.define(program);
      program.launch("elementwise.comp", demand.groups, threads);
    });
  }
}

}  // namespace vkfuse
