#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace vkfuse {

// Calls `work(i)` for each i below `count`, on all cores, and rethrows the first exception. It starts
// threads, so give it items worth at least tens of microseconds. A nested call runs on its caller's thread.
void parallel_for(size_t count, const std::function<void(size_t)>& work);

// Calls `work(begin, end)` on all cores for ranges that cover `count` items of about `cost` operations each.
void for_ranges(int64_t count, int64_t cost, const std::function<void(int64_t, int64_t)>& work);

}  // namespace vkfuse
