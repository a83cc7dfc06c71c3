#include "session/spills.hpp"

#include <algorithm>

namespace vkfuse {
namespace {

constexpr int kMostSpillRounds = 12;
// Of the last variant's registers. A smaller step would mostly spill again.
constexpr double kRegisterStep = 0.88;
// Of a merged kernel's predicted time, beyond which its parts are better.
constexpr double kMostMergedLoss = 1.3;

// Its own family comes first among near equals, since that packs the weights as other plans have them.
// Shorter code is a weaker sign of fewer registers: it gives a compiler fewer loads to move ahead.
std::optional<std::string> leaner_than(const Step& step) {
  const Demand& own = step.variant.demand;
  const auto cost = [&](const Candidate& other) {
    const bool is_kin = other.family == step.variant.family;
    if (static_cast<double>(other.demand.registers) <= kRegisterStep * static_cast<double>(own.registers))
      return other.cost * (is_kin ? 1 : 1.5);
    const bool is_shorter =
        is_kin && other.demand.registers <= own.registers && other.demand.code < kRegisterStep * own.code;
    return is_shorter ? other.cost * 1.5 : HUGE_VAL;
  };
  const Candidate& next = *std::ranges::min_element(step.candidates, {}, cost);
  const bool is_merged = std::ranges::any_of(
      step.merges, [&](const Merge& merge) { return merge.taken && merge.key == step.key; });
  if (is_merged && cost(next) > kMostMergedLoss * step.candidates[0].cost) return kApart;
  return std::isfinite(cost(next)) ? std::optional(next.name) : std::nullopt;
}

class SpillSearch {
 public:
  SpillSearch(const PlanOptions& options, uint64_t harmless)
      : given_(&options.choices), options_(options), harmless_(harmless) {}

  const PlanOptions& options() const { return options_; }
  const Choices& best() const { return best_; }

  // Returns whether there is anything new to try.
  bool learn(const Plan& plan, const std::vector<vulkan::Statistics>& statistics) {
    std::map<std::string, std::pair<const Step*, uint64_t>> worst;
    for (const Step* step : plan.steps()) {
      auto& [example, spills] = worst[step->key];
      example = step;
      spills = std::max(spills, statistics[step->shader].spills.value_or(0));
    }
    bool has_news = false;
    for (const auto& [key, seen] : worst)
      has_news |= !given_->contains(key) && learn(*seen.first, seen.second > harmless_ ? seen.second : 0);
    return has_news;
  }

 private:
  bool learn(const Step& step, uint64_t spills) {
    if (spills == 0 && !least_.contains(step.key)) return false;
    uint64_t& least = least_.try_emplace(step.key, UINT64_MAX).first->second;
    if (spills < least) best_[step.key] = step.variant.name;
    least = std::min(least, spills);
    const std::optional<std::string> next = spills > 0 ? leaner_than(step) : std::nullopt;
    if (next) options_.choices[step.key] = *next;
    if (next == kApart) best_[step.key] = kApart;
    return next.has_value();
  }

  const Choices* given_;
  PlanOptions options_;
  uint64_t harmless_;
  Choices best_;
  std::map<std::string, uint64_t> least_;
};

}  // namespace

Choices fallbacks_for(const Graph& graph, const Capabilities& capabilities, const PlanOptions& options,
                      const Plan& first,
                      const std::function<std::vector<vulkan::Statistics>(const Plan&)>& statistics) {
  SpillSearch search(options, capabilities.machine().harmless_spills);
  if (!search.learn(first, statistics(first))) return search.best();
  const Planner planner(graph);
  for (int round = 0; round < kMostSpillRounds; ++round) {
    const Plan plan = planner.plan(capabilities, search.options());
    if (!search.learn(plan, statistics(plan))) break;
  }
  return search.best();
}

}  // namespace vkfuse
