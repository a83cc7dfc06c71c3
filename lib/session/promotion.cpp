#include "session/promotion.hpp"

#include "base/error.hpp"

namespace vkfuse {

void promote(Promotions& promoted, const Names& overflowed, size_t round) {
  constexpr size_t kNarrowRounds = 3;
  const size_t before = promoted.size();
  for (const std::string& value : overflowed)
    promoted.emplace(value, round < kNarrowRounds ? Reach::to_next_product : Reach::onward);
  if (promoted.size() == before)
    fail(ErrorKind::device,
         "'{}' overflows although it was widened, which is a fault in vkfuse or the driver", overflowed[0]);
}

PlanOptions settled(const Target& target, const Graph& graph, PlanOptions options, const Tensors& inputs) {
  for (size_t round = 0; options.precision == Precision::fp16; ++round) {
    LoadedPlan runner(target, graph, make_plan(graph, target.capabilities(), options));
    Tensors outputs;
    runner.run(inputs, outputs);
    if (runner.overflowed().empty()) break;
    promote(options.promoted, runner.overflowed(), round);
  }
  return options;
}

}  // namespace vkfuse
