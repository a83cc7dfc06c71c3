#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

// As much of GLSL's syntax as `tidy` needs.

namespace vkfuse::glsl {

// A word, a number, an operator, a whole line that starts with #, or a pair of brackets with all that they
// hold.
struct Token {
  std::string before;        // spaces and comments
  std::string text;          // of brackets, the opening one
  std::vector<Token> inner;  // whose last is the closing one
};
using Tokens = std::vector<Token>;
using TokenSpan = std::span<const Token>;

// The last token has no text, and holds what trails the others.
Tokens parse(std::string_view code);
std::string print(TokenSpan tokens);

// The macros and the global constants whose values are whole numbers or truths.
using Constants = std::map<std::string, int64_t>;

// Empty unless it follows from the constants with no negative or huge number on the way, where signed and
// unsigned would differ.
std::optional<int64_t> evaluate(TokenSpan expression, const Constants& constants);

// The positions of `text` among the tokens, outside brackets.
std::vector<size_t> positions_of(TokenSpan tokens, std::string_view text);
// That of the colon which belongs to the question mark at `question`.
size_t colon_of(TokenSpan tokens, size_t question);

inline TokenSpan inside(const Token& brackets) {
  return TokenSpan(brackets.inner).first(brackets.inner.size() - 1);
}
bool is_word(const Token& token);

}  // namespace vkfuse::glsl
