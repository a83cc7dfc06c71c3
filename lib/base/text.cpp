#include "base/text.hpp"
#include "base/error.hpp"

#include <fmt/core.h>
#include <utf8.h>

#include <fast_float/fast_float.h>
#include <array>
#include <sstream>
#include <tuple>

namespace vkfuse {
namespace {

// Whether a terminal would act on the character, or reorder the text around it, rather than show it.
bool is_control(char32_t character) {
  return character < 0x20 || (character >= 0x7F && character < 0xA0) ||
         (character >= 0x2028 && character <= 0x202E) || (character >= 0x2066 && character <= 0x2069);
}

}  // namespace

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) text.append(i == 0 ? "" : separator).append(parts[i]);
  return text;
}

std::vector<std::string> split_at(std::string_view text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream{std::string(text)};
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

uint64_t stable_hash(std::string_view bytes) {
  uint64_t hash = 0xCBF29CE484222325ULL;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3ULL;
  return hash;
}

std::vector<std::string> split_lines(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    text.remove_prefix(lines.emplace_back(text.substr(0, text.find_first_of("\r\n"))).size());
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
  }
  return lines;
}

bool naturally_before(std::string_view a, std::string_view b) {
  // The next character, or the next number as a '0', its length and its digits.
  const auto take = [](std::string_view& text) {
    std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
    const char first = !digits.empty() ? '0' : text[0] == '/' ? '\0' : to_lower(text.substr(0, 1))[0];
    text.remove_prefix(std::max<size_t>(digits.size(), 1));
    digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
    return std::tuple(static_cast<unsigned char>(first), digits.size(), digits);
  };
  std::string_view left = a;
  std::string_view right = b;
  while (!left.empty() && !right.empty()) {
    if (const auto order = take(left) <=> take(right); order != 0) return order < 0;
  }
  return left.empty() == right.empty() ? a < b : left.empty();
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string to_utf8(std::string_view text) {
  std::string valid;
  for (auto at = text.begin(); at != text.end();) {
    const auto stray = utf8::find_invalid(at, text.end());
    valid.append(at, stray);
    if (stray == text.end()) break;
    utf8::append(static_cast<unsigned char>(*stray), std::back_inserter(valid));
    at = stray + 1;
  }
  return valid;
}

std::string printable(std::string_view text, std::string_view kept) {
  const std::string valid = to_utf8(text);
  std::string escaped;
  for (auto at = valid.begin(); at != valid.end();) {
    const auto start = at;
    const uint32_t character = utf8::unchecked::next(at);
    if (is_control(character) && kept.find(*start) == std::string_view::npos) {
      escaped += fmt::format("\\u{:04x}", character);
    } else {
      escaped.append(start, at);
    }
  }
  return escaped;
}

std::string shell_quoted(const std::string& word) {
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:=-";
  return word.find_first_not_of(kPlain) == std::string::npos ? word : quoted + "'";
}

std::string count_of(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun,
                     count == 1                                    ? ""
                     : noun.ends_with("ch") || noun.ends_with('s') ? "es"
                                                                   : "s");
}

std::string abridge(const std::vector<std::string>& names, size_t shown) {
  if (names.size() <= shown) return join(names, ", ");
  return fmt::format("{} and {} more",
                     join({names.begin(), names.begin() + static_cast<ptrdiff_t>(shown)}, ", "),
                     names.size() - shown);
}

std::optional<double> number_in(std::string_view text) {
  double value = 0;
  const auto [end, error] = fast_float::from_chars(text.data(), text.data() + text.size(), value);
  return error != std::errc::invalid_argument && end == text.data() + text.size() ? std::optional(value)
                                                                                  : std::nullopt;
}

std::string format_bytes(uint64_t bytes) {
  constexpr std::array<const char*, 4> kUnits{"kB", "MB", "GB", "TB"};
  if (bytes < 1000) return fmt::format("{} B", bytes);
  double scaled = static_cast<double>(bytes) / 1000;
  size_t unit = 0;
  for (; scaled >= 1000 && unit + 1 < kUnits.size(); ++unit) scaled /= 1000;
  return fmt::format("{:.1f} {}", scaled, kUnits[unit]);
}

}  // namespace vkfuse
