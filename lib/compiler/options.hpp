#pragma once

#include <span>

#include "base/tensor.hpp"

// The options of every front. One table feeds the flags, their help, the C API and the keywords of Python.

namespace vkfuse {

enum class OptionKind {
  flag,    // "0" or "1"
  text,    // the last value holds, as does
  number,  // this one's
  list,    // each value adds an item
};

enum class OptionGroup {
  model,         // applied to the graph as it was read
  optimization,  // of one session
  device,        // shared by the sessions of a device, as is
  cache,         // this
};

struct OptionRow {
  std::string_view name;
  OptionGroup group;
  OptionKind kind;
  std::string_view form;  // of a value, for the help
  std::string_view help;
  Names choices;  // empty for any value
  double least = 0;
  double most = 0;
};

std::span<const OptionRow> option_table();
inline bool is_of_device(const OptionRow& row) {
  return row.group == OptionGroup::device || row.group == OptionGroup::cache;
}
// By its name or its `option_key`. Throws for an unknown name, and suggests the nearest.
const OptionRow& option_row(std::string_view name);

// The options that were given, each checked against its row.
class Options {
 public:
  Options() = default;
  Options(std::initializer_list<std::pair<std::string_view, std::string>> values);

  void set(std::string_view name, const std::string& value);

  bool has(std::string_view name) const { return !list(name).empty(); }
  const Names& list(std::string_view name) const;
  std::string text(std::string_view name) const { return has(name) ? list(name).back() : ""; }
  double number(std::string_view name, double fallback) const;
  // Only those of the device and the cache.
  Options of_device() const;

  bool operator==(const Options&) const = default;

 private:
  std::map<std::string_view, Names> values_;
};

}  // namespace vkfuse
