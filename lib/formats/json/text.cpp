#include "formats/json/text.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "base/text.hpp"

namespace vkfuse {
namespace {

// A float's shortest form, unless reading it as a double and rounding again would miss the float.
std::string json_float(double value) {
  if (!std::isfinite(value) || value == 0) return json_number(value);
  const std::string text = fmt::format("{}", static_cast<float>(value));
  double parsed = 0;
  std::from_chars(text.data(), text.data() + text.size(), parsed);
  return static_cast<float>(parsed) == value ? text : json_number(value);
}

struct AttrFormat {
  std::string operator()(int64_t value) const { return std::to_string(value); }
  std::string operator()(double value) const { return json_number(value); }
  std::string operator()(const std::string& value) const { return json_string(value); }
  std::string operator()(const Ints& values) const { return json_list(values); }
  std::string operator()(const std::vector<double>& values) const { return json_list(values, json_number); }
};

}  // namespace

std::string json_string(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '\n') escaped += '\\';
    escaped += c == '\n' ? 'n' : c;
  }
  return '"' + printable(escaped) + '"';
}

std::string json_number(double value) {
  if (std::isnan(value)) return "\"nan\"";
  if (std::isinf(value)) return value > 0 ? "\"inf\"" : "\"-inf\"";
  if (value == 0 && std::signbit(value)) return "-0.0";  // "-0" would be read as an integer
  return fmt::format("{}", value);
}

std::string json_attr(const Attr& value) { return std::visit(AttrFormat{}, value); }

std::string json_elements(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return json_list(tensor.to_ints());
  return json_list(tensor.to_doubles(), tensor.dtype() == DType::float64 ? json_number : json_float);
}

std::string json_list(const Ints& values) {
  return json_list(values, [](int64_t value) { return std::to_string(value); });
}

std::string json_lines(const Names& items, size_t indent) {
  if (items.empty()) return "[]";
  const std::string margin = "\n" + std::string(indent, ' ');
  return "[" + margin + " " + join(items, "," + margin + " ") + margin + "]";
}

JsonObject& JsonObject::add(std::string_view key, std::string_view value) {
  members_.push_back(json_string(key).append(": ").append(value));
  return *this;
}

JsonObject& JsonObject::add_optional(std::string_view key, std::string_view text) {
  return text.empty() ? *this : add(key, json_string(text));
}

std::string JsonObject::line() const { return "{" + join(members_, ", ") + "}"; }

std::string JsonObject::document() const { return "{\n " + join(members_, ",\n ") + "\n}\n"; }

}  // namespace vkfuse
