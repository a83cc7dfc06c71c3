#pragma once

#include "base/error.hpp"
#include "vkfuse/vkfuse.h"

namespace vkfuse::api {

// The exception that is being handled, as an error for the caller.
vkfuse_error* current_error() noexcept;

// No exception may cross into C.
template <typename Work>
vkfuse_error* guarded(Work work) noexcept {
  try {
    work();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

template <typename... Pointers>
void require_pointers(const char* function, const Pointers*... pointers) {
  if ((... || (pointers == nullptr))) fail(ErrorKind::usage, "{} was given a null pointer", function);
}

}  // namespace vkfuse::api
