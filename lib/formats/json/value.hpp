#pragma once

#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/shape.hpp"

namespace vkfuse {

// A value in a parsed JSON document. Each accessor throws if the value has another type, and names its key.
class JsonValue {
 public:
  // Also takes what people and Python write: comments, trailing commas, NaN and Infinity. Refuses a repeated
  // key, and nesting deeper than `max_depth`.
  static JsonValue parse(std::string_view text, size_t max_depth = 128);

  bool is_string() const;
  bool is_integer() const;
  bool is_list() const;
  bool is_object() const;

  const std::string& string() const;
  // Also takes true, false and a whole float.
  int64_t integer() const;
  // Also takes true, false, "inf", "-inf" and "nan".
  double number() const;
  std::vector<JsonValue> list() const;
  std::vector<std::string> strings() const;
  Ints integers() const;
  std::vector<double> numbers() const;

  // Sorted by key.
  std::vector<std::pair<std::string, JsonValue>> members() const;
  // A null counts as absent.
  std::optional<JsonValue> find(const std::string& key) const;
  JsonValue at(const std::string& key) const;
  // Throws for any other key, and suggests the nearest.
  void allow_keys(std::initializer_list<std::string_view> known) const;

  // On one line.
  std::string dump() const;

 private:
  JsonValue(std::shared_ptr<const nlohmann::json> value, std::string_view key)
      : value_(std::move(value)), key_(key) {}
  JsonValue child(const nlohmann::json& value, std::string_view key) const { return {{value_, &value}, key}; }
  [[noreturn]] void expected(std::string_view what) const;

  std::shared_ptr<const nlohmann::json> value_;  // keeps the whole document alive
  std::string_view key_;                         // of the nearest member that holds the value
};

}  // namespace vkfuse
