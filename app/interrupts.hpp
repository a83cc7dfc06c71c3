#pragma once

#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>

namespace vkfuse::app {

// Ends the program on Ctrl-C or SIGTERM as the signal itself would, but never in the middle of a `hold`. A
// second signal does not wait. Make one, before any other thread.
class Interrupts {
 public:
  Interrupts();
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts();

  // Keep the result while writing files, so that no temporary file is left behind.
  [[nodiscard]] std::unique_lock<std::recursive_mutex> hold() { return std::unique_lock(mutex_); }
  // Whether a signal is waiting for a hold to end.
  bool pending() const { return pending_ != 0; }

 private:
  void watch();

  sigset_t watched_{};
  std::recursive_mutex mutex_;
  std::atomic<int> pending_ = 0;
  std::thread watcher_;
};

}  // namespace vkfuse::app
