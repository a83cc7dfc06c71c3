#pragma once

#include "base/error.hpp"

namespace vkfuse {

// Inside a catch block: the exception being handled, in words for the user, whatever its type.
Error current_exception_as_error();

// Runs `work`, and puts the model's path in front of any error that is the model's.
template <typename Work>
auto naming_model(const std::string& path, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::device) throw;
    throw error.within(path);
  }
}

}  // namespace vkfuse
