#include "runtime/imports.hpp"

namespace vkfuse {
namespace {

constexpr uint64_t kLeastImportedBytes = 128 << 10;
// A loop holds its last results while it makes the next.
constexpr size_t kMostHeld = 2;

}  // namespace

void Imports::route(const Transfer& transfer, const Tensor& tensor, Routes& routes,
                    const std::function<void()>& before_dropping) {
  const std::span<const std::byte> bytes = tensor.bytes();
  if (device_->adapter().import_alignment == 0 || bytes.size() < kLeastImportedBytes || !tensor.is_owned() ||
      tensor.dtype() != word_type(tensor.dtype()))
    return;
  auto& [recent, patience] = histories_[&transfer];
  const auto known =
      std::ranges::find(recent, bytes.data(), [](const Seen& seen) { return seen.tensor.bytes().data(); });
  if (known != recent.end()) {
    recent.splice(recent.begin(), recent, known);
  } else {
    recent.push_front({tensor});
  }
  if (recent.size() > kMostHeld) {
    if (recent.back().buffer) {
      before_dropping();
      patience *= 2;
    }
    recent.pop_back();
  }
  Seen& seen = recent.front();
  if (++seen.times == patience && !seen.buffer)
    seen.buffer = vulkan::Buffer::try_import(*device_, bytes, transfer.name);
  if (seen.buffer)
    routes.emplace_back(
        &transfer,
        vulkan::Range{&*seen.buffer, static_cast<uint64_t>(bytes.data() - seen.buffer->mapped().data()),
                      bytes.size()});
}

}  // namespace vkfuse
