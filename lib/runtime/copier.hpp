#pragma once

#include <condition_variable>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

namespace vkfuse {

// Copies large blocks with several threads, since one cannot fill the bus. They sleep between copies, so a
// copy starts none and allocates nothing. For one caller at a time.
class Copier {
 public:
  // With as many threads as a block of this size can use, which for a small one is none.
  explicit Copier(size_t largest_bytes);

  void copy(std::span<const std::byte> from, std::byte* to);

 private:
  void copy_pieces(std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable_any started_;
  std::condition_variable finished_;
  std::span<const std::byte> left_;  // what no thread has taken yet
  std::byte* to_ = nullptr;          // where that goes
  size_t copying_ = 0;               // pieces that are taken and not done
  std::vector<std::jthread> helpers_;
};

}  // namespace vkfuse
