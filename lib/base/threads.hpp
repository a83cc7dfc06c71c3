#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

// All the ways in which the library works on other threads.
namespace vkfuse {

size_t core_count();

// Threads that sleep between jobs, so that a job starts none and allocates nothing. For one caller at a time.
class Workers {
 public:
  // The caller's thread is one of them, and there are never more than cores.
  explicit Workers(size_t threads);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() { stop(); }

  // Calls `work(i)` for each i below `count`, and rethrows the first exception. A call from inside any job
  // stays on its own thread.
  template <typename Work>
  void for_each(size_t count, const Work& work) {
    run(count, std::cref(work));
  }

 private:
  void run(size_t count, const std::function<void(size_t)>& work);
  void serve();
  void stop();
  void take_items(std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable started_;
  std::condition_variable finished_;
  const std::function<void(size_t)>* work_ = nullptr;
  size_t next_ = 0;
  size_t count_ = 0;
  size_t busy_ = 0;
  std::exception_ptr failure_;
  bool is_stopping_ = false;
  std::vector<std::thread> helpers_;
};

// About as long to copy as a thread takes to wake.
constexpr int64_t kCopiedPieceBytes = 512 << 10;
constexpr int64_t kPiecesForAThread = 2;

// Calls `copy(begin, end)` for pieces that cover `count` items of `unit` bytes, on the workers if that pays.
template <typename Copy>
void in_pieces(Workers* workers, int64_t count, size_t unit, const Copy& copy) {
  const int64_t piece = kCopiedPieceBytes / static_cast<int64_t>(unit);
  if (!workers || count <= kPiecesForAThread * piece) return copy(0, count);
  workers->for_each((count + piece - 1) / piece, [&](size_t i) {
    const int64_t begin = static_cast<int64_t>(i) * piece;
    copy(begin, std::min(begin + piece, count));
  });
}

// One job with workers of its own, so give it items worth at least tens of microseconds.
void parallel_for(size_t count, const std::function<void(size_t)>& work);

// Calls `work(begin, end)` on all cores for ranges that cover `count` items of about `cost` operations each.
void for_ranges(int64_t count, int64_t cost, const std::function<void(int64_t, int64_t)>& work);

// Starts `work` beside the caller. The future waits for it when it is destroyed.
template <typename Work>
auto in_background(Work work) {
  return std::async(std::launch::async, std::move(work));
}

template <typename Future>
bool is_ready(const Future& future) {
  return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace vkfuse
