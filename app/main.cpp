#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/exceptions.hpp"
#include "commands.hpp"
#include "compiler/glsl.hpp"
#include "vulkan/bundled.hpp"

int main(int argc, char** argv) {
  using namespace vkfuse;
  using namespace vkfuse::app;
  vulkan::add_bundled_drivers(shaderc_prefix());
  Console console;
  try {
    const Arguments arguments = parse_arguments(argc, argv, console);
    console.set_verbosity(arguments.verbosity);
    return arguments.command ? arguments.command(arguments, console) : kDone;
  } catch (...) {
    const Error error = current_exception_as_error();
    console.error(error.what());
    // Not from the arguments, since the mistake may lie in them.
    if (std::find(argv, argv + argc, std::string_view("--json")) != argv + argc) {
      std::puts(Json::object({{"error", to_json(error)}}).ascii().c_str());
    }
    if (error.kind() != ErrorKind::device) return kBadInput;
    // A driver that hung still has threads at work, which exit handlers would pull the ground from under.
    std::fflush(nullptr);
    std::_Exit(kDeviceFailure);
  }
}
