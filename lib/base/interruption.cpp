#include "base/interruption.hpp"

#include <utility>

namespace vkfuse {
namespace {

thread_local const std::function<void()>* innermost_check = nullptr;

}  // namespace

Interruptible::Interruptible(std::function<void()> check)
    : check_(std::move(check)), outer_(std::exchange(innermost_check, &check_)) {}

Interruptible::~Interruptible() { innermost_check = outer_; }

void allow_interruption() {
  if (innermost_check) (*innermost_check)();
}

}  // namespace vkfuse
