#include "formats/json/value.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace vkfuse {
namespace {

using Document = nlohmann::json;

// The length of the string or comment that `text` begins with, or 0.
size_t quoted_or_comment_length(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find_first_of("\r\n"), text.size());
  if (text.starts_with("/*")) return std::min(text.find("*/", 2), text.size() - 2) + 2;
  if (text[0] != '"') return 0;
  size_t at = 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

// Blanks trailing commas, and quotes Python's words for numbers that are not finite. Lines keep their
// numbers.
std::string make_strict(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kWords{
      {{"NaN", "\"nan\""}, {"Infinity", "\"inf\""}, {"-Infinity", "\"-inf\""}}};
  std::string strict;
  strict.reserve(text.size());
  size_t last = 0;  // in `strict`, of the last character outside white space and comments
  bool after_item = false;
  while (!text.empty()) {
    const char first = text[0];
    if (first == '\0') invalid("not valid JSON: it holds a zero byte");
    if (first == ']' || first == '}') {
      if (after_item && strict[last] == ',') strict[last] = ' ';
    }
    if (first != '/' && static_cast<unsigned char>(first) > ' ') {
      after_item = !strict.empty() && strict[last] != '[' && strict[last] != '{';
      last = strict.size();
    }
    const auto* word =
        std::find_if(kWords.begin(), kWords.end(), [&](const auto& w) { return text.starts_with(w.first); });
    const size_t length =
        word != kWords.end() ? word->first.size() : std::max<size_t>(quoted_or_comment_length(text), 1);
    strict += word != kWords.end() ? word->second : text.substr(0, length);
    text.remove_prefix(length);
  }
  return strict;
}

// The library's own builder keeps the last of two equal keys in silence, and has no limit on depth.
class DocumentBuilder final : public nlohmann::json_sax<Document> {
 public:
  DocumentBuilder(Document& root, size_t max_depth) : slot_(&root), max_depth_(max_depth) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*count*/) override { return open(Document::object()); }
  bool start_array(size_t /*count*/) override { return open(Document::array()); }
  bool end_object() override { return end_array(); }

  bool end_array() override {
    open_.pop_back();
    return true;
  }

  bool key(string_t& name) override {
    if (open_.back()->contains(name)) invalid("the key '{}' appears twice in one object", name);
    slot_ = &(*open_.back())[name];
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Document::exception& error) override {
    std::string_view message = error.what();
    message.remove_prefix(message.find(']') + 2);  // the library's error number
    invalid("not valid JSON: {}", message.substr(0, 240));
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
std::vector<T> convert_all(const std::vector<Json>& items, Get get) {
  std::vector<T> values;
  values.reserve(items.size());
  for (const Json& item : items) values.push_back((item.*get)());
  return values;
}

}  // namespace

Json Json::parse(std::string_view text, size_t max_depth) {
  auto root = std::make_shared<Document>();
  DocumentBuilder builder(*root, max_depth);
  Document::sax_parse(make_strict(text), &builder, Document::input_format_t::json, /*strict=*/true,
                      /*ignore_comments=*/true);
  return {std::move(root), {}};
}

bool Json::is_string() const { return value_->is_string(); }
bool Json::is_integer() const { return value_->is_number_integer(); }
bool Json::is_list() const { return value_->is_array(); }
bool Json::is_object() const { return value_->is_object(); }

const std::string& Json::string() const {
  if (!is_string()) expected("a string");
  return value_->get_ref<const std::string&>();
}

int64_t Json::integer() const {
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

double Json::number() const {
  if (value_->is_number()) return value_->get<double>();
  if (value_->is_boolean()) return static_cast<double>(integer());
  if (is_string()) {
    if (string() == "inf") return std::numeric_limits<double>::infinity();
    if (string() == "-inf") return -std::numeric_limits<double>::infinity();
    if (string() == "nan") return std::numeric_limits<double>::quiet_NaN();
  }
  expected("a number");
}

std::vector<Json> Json::list() const {
  if (!is_list()) expected("a list");
  std::vector<Json> items;
  items.reserve(value_->size());
  for (const Document& item : *value_) items.push_back(child(item, key_));
  return items;
}

std::vector<std::string> Json::strings() const { return convert_all<std::string>(list(), &Json::string); }
Ints Json::integers() const { return convert_all<int64_t>(list(), &Json::integer); }
std::vector<double> Json::numbers() const { return convert_all<double>(list(), &Json::number); }

std::vector<std::pair<std::string, Json>> Json::members() const {
  if (!is_object()) expected("an object");
  std::vector<std::pair<std::string, Json>> members;
  for (auto member = value_->begin(); member != value_->end(); ++member) {
    members.emplace_back(member.key(), child(*member, member.key()));
  }
  return members;
}

std::optional<Json> Json::find(const std::string& key) const {
  if (!is_object()) expected("an object");
  const auto member = value_->find(key);
  if (member == value_->end() || member->is_null()) return std::nullopt;
  return child(*member, member.key());
}

Json Json::at(const std::string& key) const {
  if (std::optional<Json> member = find(key)) return std::move(*member);
  invalid("the key '{}' is missing", key);
}

void Json::allow_keys(std::initializer_list<std::string_view> known) const {
  if (!is_object()) expected("an object");
  for (auto member = value_->begin(); member != value_->end(); ++member) {
    if (std::find(known.begin(), known.end(), member.key()) == known.end()) {
      invalid("unknown key '{}'{}", member.key(), did_you_mean(member.key(), {known.begin(), known.end()}));
    }
  }
}

std::string Json::dump() const { return value_->dump(-1, ' ', /*ensure_ascii=*/true); }

void Json::expected(std::string_view what) const {
  const std::string place = key_.empty() ? "" : fmt::format("'{}': ", key_);
  invalid("{}expected {}, but found {}", place, what, dump().substr(0, 60));
}

}  // namespace vkfuse
