#include "errors.hpp"

#include "base/exceptions.hpp"

struct vkfuse_error {
  vkfuse_error_kind kind;
  std::string message;
};

namespace vkfuse::api {
namespace {

// Stands in when not even an error can be allocated. Its message is short enough to need no memory either.
vkfuse_error* out_of_memory() {
  static const vkfuse_error error{VKFUSE_ERROR_INVALID, "out of memory"};
  return const_cast<vkfuse_error*>(&error);
}

vkfuse_error_kind kind_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::usage: return VKFUSE_ERROR_USAGE;
    case ErrorKind::invalid: return VKFUSE_ERROR_INVALID;
    case ErrorKind::unsupported: return VKFUSE_ERROR_UNSUPPORTED;
    case ErrorKind::device: break;
  }
  return VKFUSE_ERROR_DEVICE;
}

}  // namespace

vkfuse_error* current_error() noexcept {
  try {
    const Error error = current_exception_as_error();
    return new vkfuse_error{kind_of(error.kind()), error.what()};
  } catch (...) {
    return out_of_memory();
  }
}

}  // namespace vkfuse::api

vkfuse_error_kind vkfuse_error_get_kind(const vkfuse_error* error) {
  return error ? error->kind : VKFUSE_ERROR_USAGE;
}

const char* vkfuse_error_get_message(const vkfuse_error* error) {
  return error ? error->message.c_str() : "";
}

void vkfuse_error_free(vkfuse_error* error) {
  if (error != vkfuse::api::out_of_memory()) delete error;
}
