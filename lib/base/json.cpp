#include "base/json.hpp"

#include <fmt/format.h>
#include <utf8.h>

#include <cmath>

#include "base/text.hpp"

namespace vkfuse {
namespace {

std::vector<std::string> members_of(const Json::Fields& fields) {
  std::vector<std::string> members;
  members.reserve(fields.size());
  for (const auto& [key, value] : fields) members.push_back(Json(key).text() + ": " + value.text());
  return members;
}

Json in_lines(char open, const std::vector<std::string>& items, char close, size_t indent) {
  const std::string margin = "\n" + std::string(indent, ' ');
  return Json::verbatim(
      open + (items.empty() ? "" : margin + " " + join(items, "," + margin + " ") + margin) + close);
}

}  // namespace

Json::Json(double value) : text_(std::isnan(value) ? "nan" : fmt::format("{}", value)) {
  if (!std::isfinite(value)) {
    text_ = '"' + text_ + '"';
  } else if (text_.find_first_of(".e") == std::string::npos) {
    text_ += ".0";
  }
}

Json::Json(std::string_view value) {
  std::string escaped;
  for (const char c : value) {
    if (c == '"' || c == '\\' || c == '\n') escaped += '\\';
    escaped += c == '\n' ? 'n' : c;
  }
  text_ = '"' + printable(escaped) + '"';
}

Json Json::verbatim(std::string text) {
  Json json;
  json.text_ = std::move(text);
  return json;
}

Json Json::object(const Fields& fields) { return verbatim("{" + join(members_of(fields), ", ") + "}"); }

Json Json::tall_object(const Fields& fields, size_t indent) {
  return in_lines('{', members_of(fields), '}', indent);
}

Json Json::tall_list(const std::vector<Json>& items, size_t indent) {
  std::vector<std::string> lines;
  lines.reserve(items.size());
  for (const Json& item : items) lines.push_back(item.text_);
  return in_lines('[', lines, ']', indent);
}

std::string Json::ascii() const {
  std::u16string units;
  utf8::utf8to16(text_.begin(), text_.end(), std::back_inserter(units));
  std::string text;
  for (const char16_t unit : units) {
    if (unit < 0x80) {
      text += static_cast<char>(unit);
    } else {
      text += fmt::format("\\u{:04x}", static_cast<unsigned>(unit));
    }
  }
  return text;
}

void add_optional(Json::Fields& fields, std::string key, std::string_view text) {
  if (!text.empty()) fields.emplace_back(std::move(key), text);
}

}  // namespace vkfuse
