#pragma once

#include <volk.h>

#include <algorithm>
#include <string_view>
#include <vector>

namespace vkfuse::vulkan {

// Throws a device error, with advice, unless `result` is a success. `doing` completes "while ...".
void check(VkResult result, std::string_view doing);

// Vulkan's two calls for a list: `query(&count, items)`.
template <typename Item, typename Query>
std::vector<Item> enumerate(Query query, const Item& blank = {}) {
  uint32_t count = 0;
  query(&count, nullptr);
  std::vector<Item> items(count, blank);
  if (count > 0) query(&count, items.data());
  items.resize(count);
  return items;
}

inline bool has_extension(const std::vector<VkExtensionProperties>& extensions, std::string_view name) {
  return std::any_of(extensions.begin(), extensions.end(),
                     [&](const VkExtensionProperties& extension) { return extension.extensionName == name; });
}

// Puts `next` at the front of the pNext chain of `head`.
template <typename Head, typename Next>
void chain(Head& head, Next& next) {
  next.pNext = const_cast<void*>(head.pNext);
  head.pNext = &next;
}

}  // namespace vkfuse::vulkan
