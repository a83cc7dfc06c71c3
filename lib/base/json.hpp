#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace vkfuse {

// The one way to write JSON: a value, held as its text. The constructors are implicit so that an object reads
// as a list of keys and values.
class Json {
 public:
  using Fields = std::vector<std::pair<std::string, Json>>;

  Json() = default;
  Json(bool value) : text_(value ? "true" : "false") {}
  template <std::integral Integer>
  Json(Integer value) : text_(std::to_string(value)) {}
  // The shortest form that reads back the same. What is not finite becomes "inf", "-inf" or "nan".
  Json(double value);
  // With an escape for each character that a terminal would act on.
  Json(std::string_view value);
  Json(const std::string& value) : Json(std::string_view(value)) {}
  Json(const char* value) : Json(std::string_view(value)) {}
  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  template <typename T>
  Json(const std::vector<T>& items) : text_("[") {
    for (const T& item : items) text_.append(text_.size() > 1 ? ", " : "").append(Json(item).text_);
    text_ += ']';
  }

  // Of text that is JSON already.
  static Json verbatim(std::string text);
  static Json object(const Fields& fields);
  // With one item a line, for a value whose own line is indented by `indent`.
  static Json tall_object(const Fields& fields, size_t indent = 0);
  static Json tall_list(const std::vector<Json>& items, size_t indent);

  const std::string& text() const { return text_; }
  // For a reader whose encoding is unknown.
  std::string ascii() const;

 private:
  std::string text_ = "null";
};

// Adds nothing if the text is empty.
void add_optional(Json::Fields& fields, std::string key, std::string_view text);

}  // namespace vkfuse
