#include "base/threads.hpp"

#include <algorithm>
#include <utility>

#include "base/interruption.hpp"
#include "base/shape.hpp"

namespace vkfuse {
namespace {

bool& is_in_job() {
  thread_local bool inside = false;
  return inside;
}

}  // namespace

size_t core_count() { return std::max(std::thread::hardware_concurrency(), 1U); }

Workers::Workers(size_t threads) {
  if (threads <= 1) return;
  try {
    for (size_t helpers = std::min(threads, core_count()) - 1; helpers > 0; --helpers)
      helpers_.emplace_back(&Workers::serve, this);
  } catch (...) {
    stop();
    throw;
  }
}

void Workers::serve() {
  for (std::unique_lock lock(mutex_); !is_stopping_;
       started_.wait(lock, [this] { return is_stopping_ || next_ < count_; })) {
    if (next_ < count_) take_items(lock);
  }
}

void Workers::stop() {
  if (helpers_.empty()) return;
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  started_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void Workers::run(size_t count, const std::function<void(size_t)>& work) {
  if (helpers_.empty() || count <= 1 || is_in_job()) {
    for (size_t i = 0; i < count; ++i) {
      allow_interruption();
      work(i);
    }
    return;
  }
  std::unique_lock lock(mutex_);
  work_ = &work;
  next_ = 0;
  count_ = count;
  started_.notify_all();
  take_items(lock);
  finished_.wait(lock, [this] { return busy_ == 0; });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Workers::take_items(std::unique_lock<std::mutex>& lock) {
  is_in_job() = true;
  for (++busy_; next_ < count_;) {
    const size_t item = next_++;
    lock.unlock();
    try {
      allow_interruption();
      (*work_)(item);
      lock.lock();
    } catch (...) {
      lock.lock();
      next_ = count_;
      if (!failure_) failure_ = std::current_exception();
    }
  }
  if (--busy_ == 0) finished_.notify_one();
  is_in_job() = false;
}

void parallel_for(size_t count, const std::function<void(size_t)>& work) {
  Workers(is_in_job() ? 1 : count).for_each(count, work);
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
