#pragma once

#include "arguments.hpp"

namespace vkfuse::app {

enum ExitStatus { kDone = 0, kDifferent = 1, kBadInput = 2, kDeviceFailure = 3 };

// One a file.
int run_command(const Arguments& arguments, Console& console);
int optimize_command(const Arguments& arguments, Console& console);
int dump_graph_command(const Arguments& arguments, Console& console);
int compile_command(const Arguments& arguments, Console& console);
int selftest_command(const Arguments& arguments, Console& console);
int verify_command(const Arguments& arguments, Console& console);
int tune_command(const Arguments& arguments, Console& console);
int devices_command(const Arguments& arguments, Console& console);
int ops_command(const Arguments& arguments, Console& console);

}  // namespace vkfuse::app
