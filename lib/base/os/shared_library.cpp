#include "base/os/shared_library.hpp"

#include <dlfcn.h>

#include "base/error.hpp"

namespace vkfuse {

SharedLibrary::SharedLibrary(const std::string& file, const std::string& advice)
    : handle_(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (!handle_) unsupported("cannot load {}; {}", file, advice);
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (!address) unsupported("a library of this system is too old: it lacks {}", name);
  return address;
}

}  // namespace vkfuse
