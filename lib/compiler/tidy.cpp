#include "compiler/tidy.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "compiler/glsl_syntax.hpp"

namespace vkfuse {
namespace {

using namespace glsl;

// The tokens of a directive that follow its #.
Tokens parts_of(std::string_view directive) {
  Tokens parts = parse(directive.substr(1));
  parts.pop_back();
  return parts;
}

// Resolves each #if, and learns the macros that are numbers.
std::string preprocessed(std::string_view code, Constants& constants) {
  enum class Branch { taken, waiting, past };
  std::vector<Branch> open{Branch::taken};
  std::string text;
  for (const std::string& line : split_lines(code)) {
    const Tokens parts = line.starts_with('#') ? parts_of(line) : Tokens(1);
    const std::string& word = parts.at(0).text;
    const auto holds = [&] {
      return word == "else" || evaluate(TokenSpan(parts).subspan(1), constants).value() != 0;
    };
    if (word == "if") open.push_back(open.back() == Branch::taken ? Branch::waiting : Branch::past);
    if (is_among(word, {"if", "elif", "else"})) {
      if (open.back() == Branch::taken) open.back() = Branch::past;
      if (open.back() == Branch::waiting && holds()) open.back() = Branch::taken;
    } else if (word == "endif") {
      open.pop_back();
    } else if (open.back() == Branch::taken) {
      text.append(line).append("\n");
      const auto value =
          word == "define" && parts.size() == 3 ? evaluate({&parts[2], 1}, constants) : std::nullopt;
      if (value) constants[parts[1].text] = *value;
    }
  }
  return text;
}

// Removes what the constants decide.
class Folder {
 public:
  explicit Folder(const Constants& constants) : constants_(constants) {}

  Tokens fold(TokenSpan tokens) const {
    Tokens folded;
    Tokens expression;
    for (Token token : tokens) {
      if (!token.inner.empty()) token.inner = fold(token.inner);
      const bool is_head = token.text == "(" && expression.empty() && !folded.empty() &&
                           is_among(folded.back().text, {"if", "for"});
      if (!is_head && !ends_expression(token)) {
        expression.push_back(std::move(token));
        continue;
      }
      append(folded, fold_choice(std::exchange(expression, {})));
      folded.push_back(std::move(token));
    }
    return fold_statements(folded);
  }

 private:
  static void append(Tokens& to, TokenSpan more) { to.insert(to.end(), more.begin(), more.end()); }

  // `tokens`, in the place of `old`.
  static Tokens replacing(const Token& old, Tokens tokens) {
    tokens[0].before = old.before;
    return tokens;
  }

  static bool ends_expression(const Token& token) {
    const bool assigns = token.text.ends_with('=') && !is_among(token.text, {"==", "!=", "<=", ">="});
    return assigns || token.text.starts_with('#') ||
           is_among(token.text, {"", ";", ",", "{", ")", "]", "}", "if", "else", "for", "return"});
  }

  Tokens fold_choice(TokenSpan tokens) const {
    const std::vector<size_t> questions = positions_of(tokens, "?");
    if (questions.empty()) return fold_logic(tokens, true);
    const size_t colon = colon_of(tokens, questions[0]);
    Tokens condition = fold_logic(tokens.first(questions[0]), true);
    const Tokens yes = fold_choice(tokens.first(colon).subspan(questions[0] + 1));
    const Tokens no = fold_choice(tokens.subspan(colon + 1));
    if (const auto value = evaluate(condition, constants_))
      return replacing(tokens[0], *value != 0 ? yes : no);
    for (const TokenSpan part :
         {tokens.subspan(questions[0], 1), TokenSpan(yes), tokens.subspan(colon, 1), TokenSpan(no)})
      append(condition, part);
    return condition;
  }

  // Of terms joined by || if `any`, and else by &&.
  Tokens fold_logic(TokenSpan tokens, bool any) const {
    std::vector<size_t> ends = positions_of(tokens, any ? "||" : "&&");
    if (ends.empty()) return any ? fold_logic(tokens, false) : Tokens(tokens.begin(), tokens.end());
    ends.push_back(tokens.size());
    const auto truth = [&](bool value) { return Tokens{{tokens[0].before, value ? "true" : "false"}}; };
    Tokens kept;
    size_t begin = 0;
    for (const size_t end : ends) {
      const Tokens term = fold_logic(tokens.first(end).subspan(begin), false);
      const std::optional<int64_t> value = evaluate(term, constants_);
      if (value && (*value != 0) == any) return truth(any);
      if (!value && !kept.empty()) kept.push_back(tokens[begin - 1]);
      if (!value) append(kept, term);
      begin = end + 1;
    }
    return kept.empty() ? truth(!any) : replacing(tokens[0], kept);
  }

  static size_t statement_end(TokenSpan tokens, size_t at) {
    const std::string& first = tokens[at].text;
    if (first == "{") return at + 1;
    if (first == "[") return statement_end(tokens, at + 1);
    if (first != "if" && first != "for") return at + positions_of(tokens.subspan(at), ";").at(0) + 1;
    const size_t end = statement_end(tokens, at + 2);
    return first == "if" && end < tokens.size() && tokens[end].text == "else" ? statement_end(tokens, end + 1)
                                                                              : end;
  }

  static void dedent(Tokens& tokens) {
    for (Token& token : tokens) {
      for (size_t at = 0; (at = token.before.find("\n  ", at)) != std::string::npos;)
        token.before.erase(++at, 2);
      dedent(token.inner);
    }
  }

  // A block keeps its braces only if it declares something.
  static Tokens unwrapped(Tokens statement) {
    const auto declares = [](const Token& type, const Token& name) {
      return is_word(type) && is_word(name) && !is_among(type.text, {"return", "else"});
    };
    if (statement.empty() || statement[0].text != "{") return statement;
    const TokenSpan body = inside(statement[0]);
    if (std::ranges::adjacent_find(body, declares) != body.end()) return statement;
    Tokens bare(body.begin(), body.end());
    dedent(bare);
    return bare;
  }

  Tokens fold_statements(TokenSpan tokens) const {
    Tokens folded;
    for (size_t at = 0; at < tokens.size();) {
      const auto value = tokens[at].text == "if" ? evaluate({&tokens[at + 1], 1}, constants_) : std::nullopt;
      if (!value) {
        folded.push_back(tokens[at++]);
        continue;
      }
      const size_t middle = statement_end(tokens, at + 2);
      const size_t end = statement_end(tokens, at);
      Tokens taken = fold_statements(*value != 0 ? tokens.first(middle).subspan(at + 2)
                                                 : tokens.first(end).subspan(std::min(middle + 1, end)));
      const bool is_body = !folded.empty() && is_among(folded.back().text, {"else", "("});
      if (!is_body) taken = unwrapped(std::move(taken));
      if (is_body && taken.empty()) taken.push_back({"", "{", {{"", "}"}}});
      if (!taken.empty()) append(folded, replacing(tokens[at], taken));
      at = end;
    }
    return folded;
  }

  const Constants& constants_;
};

// A directive, a function, a struct or a variable.
struct Declaration {
  Tokens tokens;
  std::string name;  // empty for what always stays
};

std::string name_of(TokenSpan tokens) {
  if (tokens[0].text.starts_with("#define")) return parts_of(tokens[0].text).at(1).text;
  const auto after = std::ranges::find_if(tokens, [](const Token& token) {
    return is_among(token.text, {"(", "[", "{", "=", ";"});
  });
  return after - tokens.begin() < 2 || after == tokens.end() || !positions_of(tokens, ",").empty()
             ? ""
             : after[-1].text;
}

std::vector<Declaration> declarations_of(TokenSpan tokens, Constants& constants) {
  std::vector<Declaration> declarations;
  for (size_t begin = 0, at = 0; at < tokens.size(); ++at) {
    const std::string& text = tokens[at].text;
    if (!text.empty() && text != ";" && text[0] != '#' && (text != "{" || tokens[at - 1].text != "("))
      continue;
    const TokenSpan whole = tokens.first(at + 1).subspan(std::exchange(begin, at + 1));
    const bool is_number = whole.size() > 5 && whole[0].text == "const" &&
                           is_among(whole[1].text, {"uint", "int", "bool"}) && whole[3].text == "=";
    if (const auto value = is_number ? evaluate(whole.subspan(4, whole.size() - 5), constants) : std::nullopt)
      constants[whole[2].text] = *value;
    declarations.push_back({Folder(constants).fold(whole), name_of(whole)});
  }
  return declarations;
}

void reach(TokenSpan tokens, const std::multimap<std::string, const Declaration*>& named,
           std::set<std::string>& reached) {
  for (const Token& token : tokens) {
    if (token.text.starts_with('#')) reach(parts_of(token.text), named, reached);
    reach(token.inner, named, reached);
    if (!is_word(token) || !reached.insert(token.text).second) continue;
    for (auto [found, end] = named.equal_range(token.text); found != end; ++found)
      reach(found->second->tokens, named, reached);
  }
}

// What stays of the text before a declaration that goes: the end of the line before, and comments that a
// blank line sets apart.
std::string remains_of(const std::string& before) {
  const size_t blank = before.rfind("\n\n");
  return before.substr(0, blank == std::string::npos ? before.find('\n') : blank + 1);
}

}  // namespace

std::string tidy(std::string_view glsl) {
  Constants constants;
  const Tokens tokens = parse(preprocessed(glsl, constants));
  const std::vector<Declaration> declarations = declarations_of(tokens, constants);
  std::multimap<std::string, const Declaration*> named;
  for (const Declaration& declaration : declarations) named.emplace(declaration.name, &declaration);
  std::set<std::string> reached{""};
  for (const Declaration& declaration : declarations) {
    if (declaration.name.empty() || declaration.name == "main") reach(declaration.tokens, named, reached);
  }
  std::string text;
  bool follows_kept = true;
  for (Declaration declaration : declarations) {
    std::string& before = declaration.tokens[0].before;
    if (!follows_kept) before.erase(0, before.find('\n'));
    follows_kept = reached.contains(declaration.name);
    text += follows_kept ? print(declaration.tokens) : remains_of(before);
  }
  for (size_t at = 0; (at = text.find("\n\n\n", at)) != std::string::npos;) text.erase(at, 1);
  return text;
}

}  // namespace vkfuse
