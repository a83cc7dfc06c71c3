#include "base/exceptions.hpp"

#include <filesystem>

namespace vkfuse {

Error current_exception_as_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorKind::invalid, "not enough memory for this model; try a smaller batch"};
  } catch (const std::filesystem::filesystem_error& error) {
    return {ErrorKind::usage, fmt::format("{}: {}", error.path1().string(), error.code().message())};
  } catch (const std::exception& error) {
    return {ErrorKind::unsupported, fmt::format("a fault in vkfuse: {}", error.what())};
  }
}

}  // namespace vkfuse
