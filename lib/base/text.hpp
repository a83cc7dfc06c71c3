#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace vkfuse {

std::string join(const std::vector<std::string>& parts, std::string_view separator);

// None for an empty text.
std::vector<std::string> split_at(std::string_view text, char separator);

template <typename Words = std::initializer_list<std::string_view>>
bool is_among(std::string_view word, const Words& words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

// FNV-1a: the same on every machine, so it may name things on disk.
uint64_t stable_hash(std::string_view bytes);

// Lines may end in LF, CRLF or CR, and the last need not end.
std::vector<std::string> split_lines(std::string_view text);

// As a file manager sorts: p2 comes before p10, and case decides only between names that are otherwise alike.
bool naturally_before(std::string_view a, std::string_view b);

// ASCII letters only.
std::string to_lower(std::string_view text);

// A name from a model or a file system: itself if it is valid UTF-8. A stray byte becomes the character of
// its number, so that names which differ stay apart.
std::string to_utf8(std::string_view text);

// The same, with an escape for each character that a terminal would act on, apart from those of `kept`.
std::string printable(std::string_view text, std::string_view kept = {});

// As one word of a shell command.
std::string shell_quoted(const std::string& word);

// "1 node", "2 nodes"
std::string count_of(size_t count, std::string_view noun);
// The first few, and how many more there are.
std::string abridge(const std::vector<std::string>& names, size_t shown);

// The nearest to all of `text`, in any locale. One that is too large is infinite.
std::optional<double> number_in(std::string_view text);

// "1.5 MB"
std::string format_bytes(uint64_t bytes);

}  // namespace vkfuse
