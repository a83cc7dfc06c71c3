#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace vkfuse::app {

// A JSON value, held as its text. The commands only write JSON, and this keeps the library's slow header out
// of them. The constructors are implicit so that an object reads as a list of keys and values.
class Json {
 public:
  using Fields = std::vector<std::pair<std::string, Json>>;

  Json() = default;
  Json(bool value) : text_(value ? "true" : "false") {}
  template <std::integral Integer>
  Json(Integer value) : text_(std::to_string(value)) {}
  Json(double value);  // "inf", "-inf" and "nan" are strings, as in the graph format
  Json(std::string_view value);
  Json(const std::string& value) : Json(std::string_view(value)) {}
  Json(const char* value) : Json(std::string_view(value)) {}
  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  template <typename T>
  Json(const std::vector<T>& items) : text_("[") {
    for (const T& item : items) text_ += (text_.size() > 1 ? ", " : "") + Json(item).text_;
    text_ += ']';
  }

  static Json object(const Fields& fields);

  const std::string& text() const { return text_; }

 private:
  std::string text_ = "null";
};

}  // namespace vkfuse::app
