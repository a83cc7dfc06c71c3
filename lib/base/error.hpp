#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace vkfuse {

// The `kind` of a JSON error. `device` ends the program with status 3, the others with status 2.
enum class ErrorKind { usage, invalid, unsupported, device };

std::string_view name_of(ErrorKind kind);

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const { return kind_; }

  // The same error, with "place: " in front.
  Error within(std::string_view place) const { return {kind_, fmt::format("{}: {}", place, what())}; }

 private:
  ErrorKind kind_;
};

template <typename... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

// The model or an input breaks a rule.
template <typename... Args>
[[noreturn]] void invalid(fmt::format_string<Args...> format, Args&&... args) {
  fail(ErrorKind::invalid, format, std::forward<Args>(args)...);
}

// The model is valid, but vkfuse cannot run it.
template <typename... Args>
[[noreturn]] void unsupported(fmt::format_string<Args...> format, Args&&... args) {
  fail(ErrorKind::unsupported, format, std::forward<Args>(args)...);
}

// Calls `work`, and puts `place` in front of any error.
template <typename Work>
auto within(std::string_view place, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (const Error& error) {
    throw error.within(place);
  }
}

// "; did you mean 'relu'?" if one of `known` is close to `word`, else nothing.
std::string did_you_mean(std::string_view word, const std::vector<std::string>& known);

}  // namespace vkfuse
