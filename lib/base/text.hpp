#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace vkfuse {

std::string join(const std::vector<std::string>& parts, std::string_view separator);

template <typename Words = std::initializer_list<std::string_view>>
bool is_among(std::string_view word, const Words& words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

// FNV-1a: the same on every machine, so it may name things on disk.
uint64_t stable_hash(std::string_view bytes);

// Lines may end in LF, CRLF or CR, and the last need not end.
std::vector<std::string> split_lines(std::string_view text);

// ASCII letters only.
std::string to_lower(std::string_view text);

// Removes the first character of nonempty UTF-8 text and returns it. A byte that is not UTF-8 is taken as
// Latin-1.
char32_t take_character(std::string_view& text);
void append_utf8(std::string& text, char32_t character);
// The text itself if it is valid UTF-8. Stray bytes are taken as Latin-1.
std::string to_utf8(std::string_view text);

// Whether a terminal would act on the character, or reorder the text around it, rather than show it.
bool is_control(char32_t character);
// The text with each such character as an escape, so that a name from a model is safe to print.
std::string printable(std::string_view text);
// The same, but line breaks stay.
std::string printable_lines(std::string_view text);

// As one word of a shell command.
std::string shell_quoted(const std::string& word);

}  // namespace vkfuse
