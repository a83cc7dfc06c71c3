#pragma once

#include <functional>

namespace vkfuse {

// While it lives, long work on this thread calls `check` now and then, and ends if that throws.
class Interruptible {
 public:
  explicit Interruptible(std::function<void()> check);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

 private:
  std::function<void()> check_;
  const std::function<void()>* outer_;
};

// For the loops of such work.
void allow_interruption();

}  // namespace vkfuse
