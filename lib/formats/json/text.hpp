#pragma once

#include <string>
#include <string_view>

#include "graph/graph.hpp"

// Pieces of JSON text, laid out for people to read.
namespace vkfuse {

std::string json_string(std::string_view text);
// The shortest form that reads back the same. What is not finite becomes "inf", "-inf" or "nan".
std::string json_number(double value);
std::string json_attr(const Attr& value);
// A flat list that reads back exactly.
std::string json_elements(const Tensor& tensor);

// A list on one line, of `format(item)` for each item.
template <typename Items, typename Format>
std::string json_list(const Items& items, Format format) {
  std::string text = "[";
  for (const auto& item : items) text.append(text.size() > 1 ? ", " : "").append(format(item));
  return text + "]";
}
inline std::string json_list(const Names& names) { return json_list(names, json_string); }
std::string json_list(const Ints& values);

// A list with one item a line, for a member whose own line is indented by `indent`.
std::string json_lines(const Names& items, size_t indent);

class JsonObject {
 public:
  // `value` is JSON text.
  JsonObject& add(std::string_view key, std::string_view value);
  // Adds nothing if the text is empty.
  JsonObject& add_optional(std::string_view key, std::string_view text);

  std::string line() const;
  // One member a line.
  std::string document() const;

 private:
  Names members_;
};

}  // namespace vkfuse
