#include "compiler/options.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/wording.hpp"
#include "passes/pipeline.hpp"

namespace vkfuse {
namespace {

void check_value(const OptionRow& row, const std::string& value) {
  Names choices = row.kind == OptionKind::flag ? Names{"0", "1"} : row.choices;
  if (!choices.empty() && !is_among(value, choices)) {
    const std::string hint = did_you_mean(value, choices);
    const std::string last = choices.back();
    choices.pop_back();
    fail(ErrorKind::usage, "{} is {}{}{}, not '{}'{}", option_key(row.name), join(choices, ", "),
         choices.empty() ? "" : " or ", last, value, hint);
  }
  if (row.kind != OptionKind::number) return;
  const std::optional<double> number = number_in(value);
  if (number && *number >= row.least && *number <= row.most) return;
  fail(ErrorKind::usage, "{} is a number from {} to {}, not '{}'", option_key(row.name), row.least, row.most,
       value);
}

}  // namespace

std::span<const OptionRow> option_table() {
  using enum OptionGroup;
  using enum OptionKind;
  static const std::vector<OptionRow> rows{
      {"shape", model, list, "NAME=1x3x224x224",
       "Bind open dimensions, or compile ahead for a range: seq=1..512"},
      {"carry", model, list, "OUT=IN", "That output is that input in the next run; each side may have a *"},
      {"carry-first", model, list, "OUT=IN", "The same, but the first run's value serves all later ones"},
      {"seed", model, number, "N", "Of random operators and made-up inputs", {}, 0, UINT32_MAX},
      {"precision",
       optimization,
       text,
       "fp32|fp16",
       "fp16 stores halves and accumulates in fp32",
       {"fp32", "fp16"}},
      {"keep-fp32", optimization, list, "NODE", "Keep a node, or every node of an op, in fp32"},
      {"no-fuse", optimization, flag, "", "One kernel an operator"},
      {"disable-pass", optimization, list, "NAME", "Skip a pass", pass_names()},
      {"tuning", optimization, text, "FILE|none", "Use this tuning instead of the cache's"},
      {"require-gpu", optimization, flag, "", "Fail rather than run any node on the CPU"},
      {"device", device, text, "N|NAME|gpu|cpu",
       "An index or part of a name from `devices`, the best GPU, or the interpreter"},
      {"limits", device, text, "minimal", "Plan as for the weakest Vulkan device", {"minimal"}},
      {"no-matrix", device, flag, "", "Use no cooperative matrices"},
      {"validate", device, flag, "", "Run Vulkan's validation layer, and fail on any message"},
      {"timeout", device, number, "SECONDS", "Give up on a device that hangs", {}, 1e-3, 1e9},
      {"cache-dir", cache, text, "DIR", "Keep shaders and tuning here (default: $XDG_CACHE_HOME/vkfuse)"},
      {"cache-limit", cache, number, "MB", "Of the shaders there (default: 256)", {}, 0, 1e9},
      {"no-cache", cache, flag, "", "Neither read nor write the cache"},
  };
  return rows;
}

const OptionRow& option_row(std::string_view name) {
  Names names;
  for (const OptionRow& row : option_table()) {
    if (row.name == name) return row;
  }
  for (const OptionRow& row : option_table()) {
    if (names.emplace_back(option_key(row.name)) == name) return row;
  }
  fail(ErrorKind::usage, "unknown option '{}'{}", name, did_you_mean(name, names));
}

Options::Options(std::initializer_list<std::pair<std::string_view, std::string>> values) {
  for (const auto& [name, value] : values) set(name, value);
}

void Options::set(std::string_view name, const std::string& value) {
  const OptionRow& row = option_row(name);
  check_value(row, value);
  Names& values = values_[row.name];
  if (row.kind != OptionKind::list) values.clear();
  if (row.kind != OptionKind::flag || value == "1") values.push_back(value);
}

const Names& Options::list(std::string_view name) const {
  static const Names none;
  const auto found = values_.find(option_row(name).name);
  return found == values_.end() ? none : found->second;
}

Options Options::of_device() const {
  Options kept = *this;
  std::erase_if(kept.values_, [](const auto& entry) {
    return entry.second.empty() || !is_of_device(option_row(entry.first));
  });
  return kept;
}

double Options::number(std::string_view name, double fallback) const {
  return number_in(text(name)).value_or(fallback);
}

}  // namespace vkfuse
