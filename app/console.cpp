#include "console.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "base/text.hpp"

namespace vkfuse::app {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

// Keeps only the breaks of a message that is a list, so that no name can forge a line of the log.
std::string printable_list(std::string_view text) {
  constexpr std::string_view kBreak = "\n ";
  std::string result;
  for (size_t end = text.find(kBreak); end != std::string_view::npos; end = text.find(kBreak)) {
    result += printable(text.substr(0, end)) + '\n';
    text.remove_prefix(end + 1);
  }
  return result + printable(text);
}

}  // namespace

Console::Console() : shows_progress_(isatty(STDERR_FILENO) != 0 && variable("TERM") != "dumb") {
  const auto colour =
      variable("NO_COLOR").empty() ? spdlog::color_mode::automatic : spdlog::color_mode::never;
  log_ = std::make_shared<spdlog::logger>("vkfuse",
                                          std::make_shared<spdlog::sinks::stderr_color_sink_mt>(colour));
  log_->set_pattern("%^%l:%$ %v");
}

void Console::set_verbosity(Verbosity verbosity) {
  if (verbosity == Verbosity::verbose) log_->set_level(spdlog::level::debug);
  if (verbosity != Verbosity::quiet) return;
  log_->set_level(spdlog::level::warn);
  shows_progress_ = false;
}

void Console::write(std::string_view text) {
  clear_progress();
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  if (errno == EPIPE) std::_Exit(128 + SIGPIPE);  // the reader has all it wants, and the signal is ignored
  fail(ErrorKind::usage, "cannot write the standard output: {}", std::generic_category().message(errno));
}

void Console::write_line(const std::string& text) { write(printable(text) + '\n'); }

void Console::table(const std::vector<Row>& rows, std::string_view alignment) {
  std::vector<size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const Row& row : rows) {
    std::string text;
    for (size_t i = 0; i < row.size(); ++i) {
      text += alignment[i] == 'r' ? fmt::format("{:>{}}  ", row[i], widths[i])
                                  : fmt::format("{:<{}}  ", row[i], widths[i]);
    }
    write_line(text.substr(0, text.find_last_not_of(' ') + 1));
  }
}

void Console::json(const Json::Fields& fields) { write(Json::object(fields).ascii() + '\n'); }

spdlog::logger& Console::log() {
  clear_progress();
  return *log_;
}

void Console::detail(const std::string& message) { log().debug(printable_list(message)); }
void Console::note(const std::string& message) { log().info(printable_list(message)); }
void Console::warn(const std::string& message) { log().warn(printable_list(message)); }
void Console::error(const std::string& message) { log().error(printable_list(message)); }

void Console::progress(size_t done, size_t total, const std::string& label) {
  constexpr size_t kBarWidth = 24;
  clear_progress();
  if (!shows_progress_ || done >= total) return;
  fmt::print(stderr, "[{:{}}] {}/{} {:.36}", std::string(kBarWidth * done / total, '#'), kBarWidth, done,
             total, printable(label));
  progress_visible_ = true;
}

void Console::clear_progress() {
  if (std::exchange(progress_visible_, false)) std::fputs("\r\x1b[K", stderr);
}

Json to_json(const Error& error) {
  return Json::object({{"kind", name_of(error.kind())}, {"message", error.what()}});
}

}  // namespace vkfuse::app
