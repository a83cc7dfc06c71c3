#include "graph/refusal.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/wording.hpp"

namespace vkfuse {

void Refusal::add(const std::string& op, const std::string& cause, const std::string& label) {
  if (Tally& tally = tallies_[op + ": " + cause]; tally.count++ == 0) tally.example = label;
}

void Refusal::suggest_cut(const std::string& value) {
  constexpr size_t kMostCuts = 12;
  if (cuts_.size() < kMostCuts && !is_among(printable(value), cuts_)) cuts_.push_back(printable(value));
}

void Refusal::raise() const {
  if (tallies_.empty()) return;
  std::string list;
  for (const auto& [line, tally] : tallies_) {
    list += fmt::format("\n  {} ({} {}'{}')", printable(line), tally.count,
                        tally.count == 1 ? "node, " : "nodes, such as ", printable(tally.example));
  }
  if (!cuts_.empty()) list += "\n  To run the part before them, add: " + spelled("cut-at", cuts_);
  unsupported("vkfuse cannot run this model, because of:{}", list);
}

bool could_be_setting(const Input& input) {
  constexpr double kMostElements = 256;
  double count = 1;
  for (const Dim& dim : input.dims) {
    if (const auto* size = std::get_if<int64_t>(&dim)) count *= static_cast<double>(*size);
  }
  return count <= kMostElements || !input.default_value.empty();
}

}  // namespace vkfuse
