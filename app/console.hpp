#pragma once

#include <fmt/core.h>

#include <memory>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "interrupts.hpp"

namespace spdlog {
class logger;
}

namespace vkfuse::app {

enum class Verbosity { quiet, normal, verbose };

using Row = std::vector<std::string>;

// Results go to standard output, and logs and progress to standard error. Text is made printable on its way,
// since it may hold names from a model.
class Console {
 public:
  Console();

  void set_verbosity(Verbosity verbosity);
  Interrupts& interrupts() { return interrupts_; }

  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    write_line(fmt::format(format, std::forward<Args>(args)...));
  }
  // `alignment` has an 'l' or an 'r' for each column.
  void table(const std::vector<Row>& rows, std::string_view alignment);
  void json(const Json::Fields& fields);
  // For text that is already safe.
  void write(std::string_view text);

  void detail(const std::string& message);  // only with --verbose
  void note(const std::string& message);
  void warn(const std::string& message);
  void error(const std::string& message);
  // Only on a terminal. The bar goes when `done` reaches `total`, or when anything else is written.
  void progress(size_t done, size_t total, const std::string& label);

 private:
  void write_line(const std::string& text);
  spdlog::logger& log();
  void clear_progress();

  Interrupts interrupts_;
  std::shared_ptr<spdlog::logger> log_;
  bool shows_progress_;
  bool progress_visible_ = false;
};

Json to_json(const Error& error);

}  // namespace vkfuse::app
