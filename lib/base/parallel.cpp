#include "base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "base/shape.hpp"

namespace vkfuse {

void parallel_for(size_t count, const std::function<void(size_t)>& work) {
  thread_local bool nested = false;
  if (nested || count <= 1) {
    for (size_t i = 0; i < count; ++i) work(i);
    return;
  }
  std::atomic<size_t> next = 0;
  std::exception_ptr failure;
  std::once_flag failed;
  const auto drain = [&] {
    nested = true;
    try {
      for (size_t i = next++; i < count; i = next++) work(i);
    } catch (...) {
      next = count;
      std::call_once(failed, [&] { failure = std::current_exception(); });
    }
    nested = false;
  };
  {
    const size_t threads = std::min<size_t>(count, std::thread::hardware_concurrency());
    std::vector<std::jthread> workers;
    for (size_t i = 1; i < threads; ++i) workers.emplace_back(drain);
    drain();
  }
  if (failure) std::rethrow_exception(failure);
}

void for_ranges(int64_t count, int64_t cost, const std::function<void(int64_t, int64_t)>& work) {
  constexpr int64_t kOperationsPerRange = int64_t{1} << 16;
  const int64_t length = std::max<int64_t>(kOperationsPerRange / std::max<int64_t>(cost, 1), 1);
  parallel_for(ceil_div(count, length), [&](size_t range) {
    const int64_t begin = static_cast<int64_t>(range) * length;
    work(begin, std::min(begin + length, count));
  });
}

}  // namespace vkfuse
