#pragma once

#include <algorithm>
#include <mutex>
#include <string_view>
#include <vector>

#include "vulkan/functions.hpp"

namespace vkfuse::vulkan {

// Throws a device error, with advice, unless `result` is a success. `doing` completes "while ...".
void check(VkResult result, std::string_view doing);

// The loader searches all instances and devices of the process to name an object, with no lock of its own.
// Hold this one for that, and for whatever changes those lists.
std::unique_lock<std::mutex> lock_loader();

// Vulkan's two calls for a list: `query(&count, items)`, which returns a VkResult. They are repeated if the
// list grows in between.
template <typename Item, typename Query>
std::vector<Item> enumerate(std::string_view doing, Query query, const Item& blank = {}) {
  std::vector<Item> items;
  for (VkResult result = VK_INCOMPLETE; result == VK_INCOMPLETE;) {
    uint32_t count = 0;
    check(query(&count, nullptr), doing);
    items.assign(count, blank);
    result = count > 0 ? query(&count, items.data()) : VK_SUCCESS;
    check(result, doing);
    items.resize(count);
  }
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
