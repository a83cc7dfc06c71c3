#pragma once

#include <string>

namespace vkfuse {

// One of the system's libraries, loaded when it is first needed and for the rest of the process.
class SharedLibrary {
 public:
  // Throws `unsupported` with `advice` if it is not installed.
  SharedLibrary(const std::string& file, const std::string& advice);

  void* symbol(const char* name) const;

 private:
  void* handle_;
};

// The function `name` of a library, with the type that its header declares.
#define VKFUSE_LOADED(library, name) reinterpret_cast<decltype(&::name)>((library).symbol(#name))

}  // namespace vkfuse
