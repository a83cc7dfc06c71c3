#include "compiler/glsl_syntax.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.hpp"

namespace vkfuse::glsl {
namespace {

bool in_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

size_t trivia_length(std::string_view code) {
  size_t at = 0;
  while ((at = code.find_first_not_of(" \n", at)) < code.size() && code.substr(at, 2) == "//")
    at = code.find('\n', at);
  return std::min(at, code.size());
}

size_t token_length(std::string_view code) {
  if (code.empty()) return 0;
  if (code[0] == '#') return std::min(code.find('\n'), code.size());
  if (in_word(code[0])) return std::ranges::find_if_not(code, in_word) - code.begin();
  if (is_among(code.substr(0, 3), {"<<=", ">>="})) return 3;
  const bool is_pair =
      is_among(code.substr(0, 2), {"&&", "||", "<<", ">>", "++", "--"}) ||
      (code.substr(1, 1) == "=" && std::string_view("=!<>+-*/%&|^").find(code[0]) != std::string_view::npos);
  return is_pair ? 2 : 1;
}

Tokens parse_until_closed(std::string_view& code) {
  const auto take = [&code](size_t length) {
    return std::string(std::exchange(code, code.substr(length)).substr(0, length));
  };
  Tokens tokens;
  while (true) {
    Token& token = tokens.emplace_back(Token{take(trivia_length(code))});
    token.text = take(token_length(code));
    if (is_among(token.text, {"", ")", "]", "}"})) return tokens;
    if (is_among(token.text, {"(", "[", "{"})) token.inner = parse_until_closed(code);
  }
}

std::optional<int64_t> apply(std::string_view op, int64_t a, int64_t b) {
  if ((op == "/" || op == "%") && b == 0) return std::nullopt;
  using Function = int64_t (*)(int64_t, int64_t);
  static const std::map<std::string_view, Function> functions{
      {"||", [](int64_t x, int64_t y) -> int64_t { return x != 0 || y != 0; }},
      {"&&", [](int64_t x, int64_t y) -> int64_t { return x != 0 && y != 0; }},
      {"==", [](int64_t x, int64_t y) -> int64_t { return x == y; }},
      {"!=", [](int64_t x, int64_t y) -> int64_t { return x != y; }},
      {"<", [](int64_t x, int64_t y) -> int64_t { return x < y; }},
      {">", [](int64_t x, int64_t y) -> int64_t { return x > y; }},
      {"<=", [](int64_t x, int64_t y) -> int64_t { return x <= y; }},
      {">=", [](int64_t x, int64_t y) -> int64_t { return x >= y; }},
      {"+", [](int64_t x, int64_t y) { return x + y; }},
      {"-", [](int64_t x, int64_t y) { return x - y; }},
      {"*", [](int64_t x, int64_t y) { return x * y; }},
      {"/", [](int64_t x, int64_t y) { return x / y; }},
      {"%", [](int64_t x, int64_t y) { return x % y; }},
      {"min", [](int64_t x, int64_t y) { return std::min(x, y); }},
      {"max", [](int64_t x, int64_t y) { return std::max(x, y); }}};
  const int64_t value = functions.at(op)(a, b);
  return value >= 0 && value <= INT32_MAX ? std::optional(value) : std::nullopt;
}

std::optional<int64_t> evaluate_one(const Token& token, const Constants& constants) {
  if (token.text == "(") return evaluate(inside(token), constants);
  if (token.text == "true" || token.text == "false") return token.text == "true";
  if (const auto found = constants.find(token.text); found != constants.end()) return found->second;
  const std::string_view digits = std::string_view(token.text).substr(0, token.text.find('u'));
  int32_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional<int64_t>(value)
                                                                      : std::nullopt;
}

std::optional<int64_t> evaluate_pair(std::string_view op, TokenSpan both, size_t between,
                                     const Constants& constants) {
  const std::optional<int64_t> a = evaluate(both.first(between), constants);
  const std::optional<int64_t> b = a ? evaluate(both.subspan(between + 1), constants) : a;
  return a && b ? apply(op, *a, *b) : std::nullopt;
}

}  // namespace

Tokens parse(std::string_view code) { return parse_until_closed(code); }

std::string print(TokenSpan tokens) {
  std::string code;
  for (const Token& token : tokens) code.append(token.before).append(token.text).append(print(token.inner));
  return code;
}

bool is_word(const Token& token) {
  return !token.text.empty() && in_word(token.text[0]) && token.text[0] > '9';
}

std::vector<size_t> positions_of(TokenSpan tokens, std::string_view text) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i].text == text) positions.push_back(i);
  }
  return positions;
}

size_t colon_of(TokenSpan tokens, size_t question) {
  size_t at = question;
  for (int open = 1; open > 0 && ++at < tokens.size();)
    open += int{tokens[at].text == "?"} - int{tokens[at].text == ":"};
  return at;
}

std::optional<int64_t> evaluate(TokenSpan expression, const Constants& constants) {
  if (expression.empty()) return std::nullopt;
  if (expression.size() == 1) return evaluate_one(expression[0], constants);
  if (const auto questions = positions_of(expression, "?"); !questions.empty()) {
    const size_t question = questions[0];
    const size_t colon = colon_of(expression, question);
    const std::optional<int64_t> condition = evaluate(expression.first(question), constants);
    if (!condition) return condition;
    return evaluate(
        *condition != 0 ? expression.first(colon).subspan(question + 1) : expression.subspan(colon + 1),
        constants);
  }
  static const std::vector<std::vector<std::string_view>> loosest_first{
      {"||"}, {"&&"}, {"==", "!="}, {"<", ">", "<=", ">="}, {"+", "-"}, {"*", "/", "%"}};
  for (const auto& ops : loosest_first) {
    for (size_t at = expression.size(); at-- > 0;) {
      if (is_among(expression[at].text, ops))
        return evaluate_pair(expression[at].text, expression, at, constants);
    }
  }
  if (expression[0].text == "!") {
    const std::optional<int64_t> value = evaluate(expression.subspan(1), constants);
    return value ? apply("==", *value, 0) : value;
  }
  if (expression.size() != 2 || !is_among(expression[0].text, {"min", "max"}) || expression[1].text != "(")
    return std::nullopt;
  return evaluate_pair(expression[0].text, inside(expression[1]),
                       positions_of(inside(expression[1]), ",").at(0), constants);
}

}  // namespace vkfuse::glsl
