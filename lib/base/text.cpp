#include "base/text.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>

namespace vkfuse {
namespace {

std::string escape_controls(std::string_view text, bool keep_lines) {
  std::string escaped;
  while (!text.empty()) {
    const char32_t character = take_character(text);
    if (!is_control(character) || (keep_lines && character == '\n')) {
      append_utf8(escaped, character);
    } else {
      escaped += fmt::format("\\u{:04x}", static_cast<uint32_t>(character));
    }
  }
  return escaped;
}

}  // namespace

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) text.append(i == 0 ? "" : separator).append(parts[i]);
  return text;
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

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

char32_t take_character(std::string_view& text) {
  constexpr std::array<char32_t, 5> kLeast{0, 0, 0x80, 0x800, 0x10000};  // by length
  const auto first = static_cast<unsigned char>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(first));
  bool valid = length >= 2 && length <= 4 && length <= text.size();
  char32_t character = first & (0x7FU >> length);
  for (size_t i = 1; valid && i < length; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    valid = (next & 0xC0U) == 0x80U;
    character = (character << 6U) | (next & 0x3FU);
  }
  const bool surrogate = character >= 0xD800 && character <= 0xDFFF;
  valid = valid && character >= kLeast.at(length) && character <= 0x10FFFF && !surrogate;
  text.remove_prefix(valid ? length : 1);
  return valid ? character : first;
}

void append_utf8(std::string& text, char32_t character) {
  if (character < 0x80) {
    text += static_cast<char>(character);
    return;
  }
  unsigned following = 1U + (character >= 0x800 ? 1U : 0U) + (character >= 0x10000 ? 1U : 0U);
  text += static_cast<char>((0xFF80U >> following) | (character >> (6U * following)));
  while (following-- > 0) text += static_cast<char>(0x80U | ((character >> (6U * following)) & 0x3FU));
}

std::string to_utf8(std::string_view text) {
  std::string valid;
  valid.reserve(text.size());
  while (!text.empty()) append_utf8(valid, take_character(text));
  return valid;
}

bool is_control(char32_t character) {
  return character < 0x20 || (character >= 0x7F && character < 0xA0) ||
         (character >= 0x2028 && character <= 0x202E) || (character >= 0x2066 && character <= 0x2069);
}

std::string printable(std::string_view text) { return escape_controls(text, false); }

std::string printable_lines(std::string_view text) { return escape_controls(text, true); }

std::string shell_quoted(const std::string& word) {
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:-";
  return word.find_first_not_of(kPlain) == std::string::npos ? word : quoted + "'";
}

}  // namespace vkfuse
