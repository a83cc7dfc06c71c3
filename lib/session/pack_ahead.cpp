#include "session/pack_ahead.hpp"

#include <algorithm>

#include "base/threads.hpp"

namespace vkfuse {

void pack_ahead(Plan& plan, const std::function<bool()>& idle) {
  if (!idle()) return;
  std::vector<Weight*> weights;
  for (auto& [buffer, weight] : plan.weights) weights.push_back(&weight);
  parallel_for(weights.size(), [&](size_t i) {
    if (!idle()) return;
    Weight& weight = *weights[i];
    const auto packed = std::make_shared<std::vector<std::byte>>(weight.bytes);
    weight.fill(*packed);
    weight.fill = [packed, pack = std::move(weight.fill)](std::span<std::byte> memory) {
      if (packed->empty()) return pack(memory);
      const std::vector<std::byte> bytes = std::move(*packed);  // which leaves it empty
      std::copy(bytes.begin(), bytes.end(), memory.begin());
    };
  });
}

}  // namespace vkfuse
