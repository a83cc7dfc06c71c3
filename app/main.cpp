#include <algorithm>

#include "commands.hpp"

namespace vkfuse::app {
namespace {

int report(const Error& error, bool json, Console& console) {
  console.error(error.what());
  if (json) fmt::print("{}\n", Json::object({{"error", to_json(error)}}).text());
  return error.kind() == ErrorKind::device ? kDeviceFailure : kBadInput;
}

int run_program(int count, const char* const* words) {
  Console console;
  // Known before parsing, so that a mistake on the command line is reported in JSON too.
  const bool json = std::find(words, words + count, std::string_view("--json")) != words + count;
  try {
    const Arguments arguments = parse_arguments(count, words, console);
    console.set_verbosity(arguments.verbosity);
    return arguments.command ? arguments.command(arguments, console) : kDone;
  } catch (const Error& error) {
    return report(error, json, console);
  } catch (const std::bad_alloc&) {
    return report({ErrorKind::invalid, "not enough memory for this model; try a smaller batch"}, json,
                  console);
  } catch (const std::filesystem::filesystem_error& error) {
    return report({ErrorKind::usage, fmt::format("{}: {}", error.path1().string(), error.code().message())},
                  json, console);
  } catch (const std::exception& error) {
    return report({ErrorKind::unsupported, fmt::format("a fault in vkfuse: {}", error.what())}, json,
                  console);
  }
}

}  // namespace
}  // namespace vkfuse::app

int main(int argc, char** argv) { return vkfuse::app::run_program(argc, argv); }
