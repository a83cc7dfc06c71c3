#include "formats/json/value.hpp"

#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"

namespace vkfuse {
namespace {

using Document = nlohmann::json;

// Takes the events of RapidJSON's parser, which unlike nlohmann's knows trailing commas, NaN and Infinity.
// Neither refuses two equal keys, or has a limit on depth.
class DocumentBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, DocumentBuilder> {
 public:
  DocumentBuilder(Document& root, size_t max_depth) : slot_(&root), max_depth_(max_depth) {}

  bool Null() { return add(nullptr); }
  bool Bool(bool value) { return add(value); }
  bool String(const char* text, size_t size, bool /*copy*/) { return add(to_utf8({text, size})); }
  bool StartObject() { return open(Document::object()); }
  bool StartArray() { return open(Document::array()); }
  bool EndObject(size_t count) { return EndArray(count); }

  bool EndArray(size_t /*count*/) {
    open_.pop_back();
    return true;
  }

  bool Key(const char* text, size_t size, bool /*copy*/) {
    const std::string name = to_utf8({text, size});
    if (open_.back()->contains(name)) invalid("the key '{}' appears twice in one object", name);
    slot_ = &(*open_.back())[name];
    return true;
  }

  // As text, since RapidJSON's own conversion is not exact.
  bool RawNumber(const char* text, size_t size, bool /*copy*/) {
    const auto is = [&](auto& number) {
      const auto [end, status] = std::from_chars(text, text + size, number);
      return status == std::errc() && end == text + size;
    };
    if (int64_t number = 0; is(number)) return add(number);
    if (uint64_t number = 0; is(number)) return add(number);
    const double number = number_in({text, size}).value_or(0);
    if (std::isinf(number) && std::isdigit(text[size - 1]) != 0)
      invalid("the number {:.40} is too large", std::string_view(text, size));
    return std::isfinite(number) ? add(number)
                                 : add(std::isnan(number) ? "nan"
                                       : number > 0       ? "inf"
                                                          : "-inf");
  }

 private:
  bool add(Document value) {
    if (!open_.empty() && open_.back()->is_array()) slot_ = &open_.back()->emplace_back();
    *slot_ = std::move(value);
    return true;
  }

  bool open(Document container) {
    if (open_.size() == max_depth_) invalid("the JSON is nested more than {} deep", max_depth_);
    add(std::move(container));
    open_.push_back(slot_);
    return true;
  }

  Document* slot_;  // where the next value goes
  size_t max_depth_;
  std::vector<Document*> open_;
};

template <typename T, typename Get>
std::vector<T> convert_all(const std::vector<JsonValue>& items, Get get) {
  std::vector<T> values;
  values.reserve(items.size());
  for (const JsonValue& item : items) values.push_back((item.*get)());
  return values;
}

}  // namespace

JsonValue JsonValue::parse(std::string_view text, size_t max_depth) {
  auto root = std::make_shared<Document>();
  DocumentBuilder builder(*root, max_depth);
  if (text.find('\0') != std::string_view::npos) invalid("not valid JSON: it holds a zero byte");
  std::string lines(text);
  std::replace(lines.begin(), lines.end(), '\r', '\n');  // only that ends a comment
  constexpr unsigned kFlags = rapidjson::kParseCommentsFlag | rapidjson::kParseTrailingCommasFlag |
                              rapidjson::kParseNanAndInfFlag | rapidjson::kParseNumbersAsStringsFlag;
  rapidjson::StringStream stream(lines.c_str());
  if (const rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(stream, builder);
      result.IsError()) {
    const std::vector<std::string> before = split_lines(std::string(text.substr(0, result.Offset())) + '.');
    constexpr size_t kQuoted = 24;
    const std::string rest = lines.substr(result.Offset(), kQuoted);
    invalid("not valid JSON at line {}, column {}, where it says '{}': {}", before.size(),
            before.back().size(), rest.substr(0, rest.find('\n')),
            rapidjson::GetParseError_En(result.Code()));
  }
  return {std::move(root), {}};
}

bool JsonValue::is_string() const { return value_->is_string(); }
bool JsonValue::is_integer() const { return value_->is_number_integer(); }
bool JsonValue::is_list() const { return value_->is_array(); }
bool JsonValue::is_object() const { return value_->is_object(); }

const std::string& JsonValue::string() const {
  if (!is_string()) expected("a string");
  return value_->get_ref<const std::string&>();
}

int64_t JsonValue::integer() const {
  if (value_->is_boolean()) return value_->get<bool>() ? 1 : 0;
  if (value_->is_number_unsigned() && value_->get<uint64_t>() > std::numeric_limits<int64_t>::max()) {
    expected("an integer that fits 64 bits");
  }
  if (is_integer()) return value_->get<int64_t>();
  // Beyond 2^53 a float no longer tells which integer was written.
  const double value = value_->is_number_float() ? value_->get<double>() : 0.5;
  if (value != std::trunc(value) || std::abs(value) > 0x1p53) expected("an integer");
  return static_cast<int64_t>(value);
}

double JsonValue::number() const {
  if (value_->is_number()) return value_->get<double>();
  if (value_->is_boolean()) return static_cast<double>(integer());
  if (is_string()) {
    if (string() == "inf") return std::numeric_limits<double>::infinity();
    if (string() == "-inf") return -std::numeric_limits<double>::infinity();
    if (string() == "nan") return std::numeric_limits<double>::quiet_NaN();
  }
  expected("a number");
}

std::vector<JsonValue> JsonValue::list() const {
  if (!is_list()) expected("a list");
  std::vector<JsonValue> items;
  items.reserve(value_->size());
  for (const Document& item : *value_) items.push_back(child(item, key_));
  return items;
}

std::vector<std::string> JsonValue::strings() const {
  return convert_all<std::string>(list(), &JsonValue::string);
}
Ints JsonValue::integers() const { return convert_all<int64_t>(list(), &JsonValue::integer); }
std::vector<double> JsonValue::numbers() const { return convert_all<double>(list(), &JsonValue::number); }

std::vector<std::pair<std::string, JsonValue>> JsonValue::members() const {
  if (!is_object()) expected("an object");
  std::vector<std::pair<std::string, JsonValue>> members;
  for (auto member = value_->begin(); member != value_->end(); ++member) {
    members.emplace_back(member.key(), child(*member, member.key()));
  }
  return members;
}

std::optional<JsonValue> JsonValue::find(const std::string& key) const {
  if (!is_object()) expected("an object");
  const auto member = value_->find(key);
  if (member == value_->end() || member->is_null()) return std::nullopt;
  return child(*member, member.key());
}

JsonValue JsonValue::at(const std::string& key) const {
  if (std::optional<JsonValue> member = find(key)) return std::move(*member);
  invalid("the key '{}' is missing", key);
}

void JsonValue::allow_keys(std::initializer_list<std::string_view> known) const {
  if (!is_object()) expected("an object");
  for (auto member = value_->begin(); member != value_->end(); ++member) {
    if (std::find(known.begin(), known.end(), member.key()) == known.end()) {
      invalid("unknown key '{}'{}", member.key(), did_you_mean(member.key(), {known.begin(), known.end()}));
    }
  }
}

std::string JsonValue::dump() const { return value_->dump(-1, ' ', /*ensure_ascii=*/true); }

void JsonValue::expected(std::string_view what) const {
  const std::string place = key_.empty() ? "" : fmt::format("'{}': ", key_);
  invalid("{}expected {}, but found {}", place, what, dump().substr(0, 60));
}

}  // namespace vkfuse
