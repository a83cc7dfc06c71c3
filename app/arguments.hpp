#pragma once

#include "console.hpp"
#include "pictures/preprocess.hpp"
#include "session/session.hpp"

namespace vkfuse::app {

struct Arguments;

// Returns the exit status.
using Command = int (*)(const Arguments&, Console&);

// The command line. docs/commands.md gives the meaning of each flag.
struct Arguments {
  Command command = nullptr;  // null after --help or --version
  bool json = false;
  Verbosity verbosity = Verbosity::normal;

  std::string model;
  Names cut_at;
  Names inputs;
  std::string preset;
  Preprocess preprocess;

  Options options;

  std::string output;  // -o
  bool explain = false;
  bool profile = false;
  std::optional<double> tolerance;
  std::string weights;

  // run
  std::string output_dir;
  bool png = false;
  std::string labels;
  std::optional<size_t> top;
  size_t repeat = 1;
  std::optional<size_t> warmup;
  double interval_ms = 0;
  std::string trace;
  bool recursive = false;
  size_t batch = 1;
  std::string results;
  bool stack = false;

  // dump-graph
  std::string after;
  std::string format;
  std::string shaders;

  // compile
  bool stats = false;

  // tune and selftest
  double budget = 30;  // seconds

  // verify
  Names expect;
};

// Prints the help or the version if they are asked for, and throws a usage error for a mistake.
Arguments parse_arguments(int count, const char* const* words, Console& console);

}  // namespace vkfuse::app
