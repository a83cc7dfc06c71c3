#include "runtime/pack_ahead.hpp"

#include <algorithm>
#include <utility>

#include "base/parallel.hpp"

namespace vkfuse {

void pack_ahead(std::vector<Weight>& weights, const std::function<bool()>& idle) {
  if (!idle()) return;
  parallel_for(weights.size(), [&](size_t i) {
    if (!idle()) return;
    Weight& weight = weights[i];
    const auto packed = std::make_shared<std::vector<std::byte>>(weight.region.bytes);
    weight.fill(*packed);
    weight.fill = [packed, pack = std::move(weight.fill)](std::span<std::byte> memory) {
      if (packed->empty()) return pack(memory);
      std::ranges::copy(std::exchange(*packed, {}), memory.begin());
    };
  });
}

}  // namespace vkfuse
