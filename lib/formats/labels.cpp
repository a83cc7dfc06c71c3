#include "formats/labels.hpp"

#include <charconv>

#include "base/text.hpp"
#include "formats/metadata.hpp"
#include "formats/reading.hpp"

namespace vkfuse {
namespace {

// A list, or an object from class numbers to a label or to a list that ends in one. A Hugging Face
// configuration holds such an object.
Names labels_from_json(const JsonValue& json) {
  if (json.is_list()) return json.strings();
  const auto members = json.find("id2label").value_or(json).members();
  Names labels(members.size());
  for (const auto& [key, value] : members) {
    size_t index = labels.size();
    std::from_chars(key.data(), key.data() + key.size(), index);
    if (index >= labels.size() || key != std::to_string(index))
      invalid("'{}' is not a class number below {}", key, labels.size());
    labels[index] = value.is_list() && !value.list().empty() ? value.list().back().string() : value.string();
  }
  return labels;
}

Names labels_from_lines(const std::string& text) {
  Names labels = split_lines(text);
  for (std::string& label : labels) {
    label.erase(label.find_last_not_of(" \t") + 1);
    label.erase(0, label.find_first_not_of(" \t"));
  }
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  return labels;
}

// A label may begin with a bracket too, as "[PAD]" does.
bool looks_like_json(const std::string& text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string::npos || (text[first] != '[' && text[first] != '{')) return false;
  const size_t second = text.find_first_not_of(kSpace, first + 1);
  return second != std::string::npos && text[second] == '"';
}

}  // namespace

Names model_labels(const Graph& graph) {
  return within("the model's metadata 'vkfuse.labels'", [&] {
    const std::optional<JsonValue> entry = metadata_entry(graph, "vkfuse.labels");
    return entry ? labels_from_json(*entry) : Names();
  });
}

Names read_labels(const std::filesystem::path& path) {
  const std::string text = read_text(path);
  return within(path.string(), [&] {
    Names labels = extension_of(path) == ".json" || looks_like_json(text)
                       ? labels_from_json(JsonValue::parse(text))
                       : labels_from_lines(text);
    if (labels.empty()) invalid("it holds no labels");
    return labels;
  });
}

}  // namespace vkfuse
