#include "codegen/library.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <vector>

#include "base/error.hpp"
#include "graph/schema.hpp"

namespace vkfuse {
namespace {

using Texts = std::unordered_map<std::string_view, std::string_view>;
using Definitions = std::map<std::string, std::string, std::less<>>;

const Texts& files() {
  static const Texts embedded{
#include "shaders.inc"
  };
  return embedded;
}

// The identifiers of some GLSL, outside its comments.
std::vector<std::string_view> words_of(std::string_view code) {
  const auto in_word = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
  };
  std::vector<std::string_view> words;
  for (size_t at = 0; at < code.size();) {
    size_t end = at;
    while (end < code.size() && in_word(code[end])) ++end;
    if (end > at) words.push_back(code.substr(at, end - at));
    at = end + 1 < code.size() && code[end] == '/' && code[end + 1] == '/' ? code.find('\n', end) : end + 1;
  }
  return words;
}

std::string definition_of(const Schema& schema) {
  std::string parameters = schema.min_inputs == 1 ? "vec4 x" : "vec4 x, vec4 y";
  for (const AttrSchema& attr : schema.attrs) parameters += fmt::format(", float {}", attr.name);
  return fmt::format("vec4 float_{}({}) {{ return {}; }}\n", schema.name, parameters, schema.formula.glsl);
}

// By name, which is a paragraph's second word: it follows a return type or `struct`.
const Definitions& definitions() {
  static const Definitions parsed = [] {
    Definitions found;
    for (const Schema& schema : all_schemas()) {
      if (!schema.formula.glsl.empty()) found[fmt::format("float_{}", schema.name)] = definition_of(schema);
    }
    for (const auto& [name, text] : files()) {
      for (size_t at = 0; name.ends_with(".glsl") && at < text.size();) {
        const size_t end = std::min(text.find("\n\n", at), text.size() - 1) + 1;
        const std::string_view paragraph = text.substr(at, end - at);
        if (const auto words = words_of(paragraph); words.size() > 1)
          found[std::string(words[1])] = paragraph;
        at = end + 1;
      }
    }
    return found;
  }();
  return parsed;
}

void append_needs(std::string_view code, std::set<std::string_view>& seen, std::string& text) {
  for (const std::string_view word : words_of(code)) {
    const auto found = definitions().find(word);
    if (found == definitions().end() || !seen.insert(word).second) continue;
    append_needs(found->second, seen, text);
    text.append(found->second).append("\n");
  }
}

}  // namespace

std::string_view shader_file(std::string_view name) { return files().at(name); }

bool library_defines(std::string_view function) { return definitions().contains(function); }

std::string library_for(std::string_view code) {
  std::set<std::string_view> seen;
  std::string text;
  append_needs(code, seen, text);
  return text;
}

}  // namespace vkfuse
