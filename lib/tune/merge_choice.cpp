#include "tune/merge_choice.hpp"

#include <algorithm>
#include <set>

#include "base/threads.hpp"

namespace vkfuse {
namespace {

void add_merges(const Step& step, Choices& choices) {
  for (const Merge& merge : step.merges) choices.emplace(merge.key, merge.taken ? kMerged : kApart);
}

// A merged step ends with the node that its last part ends with.
const std::string& end_of(const Step& step) { return step.nodes.back().outputs[0]; }

// Each plan's steps, cut wherever all the plans end a step.
std::vector<std::vector<std::vector<const Step*>>> stretches_of(const std::vector<Grouping>& groupings) {
  std::map<std::string, size_t> ends;
  for (const Grouping& grouping : groupings) {
    for (const Step* step : grouping.plan.steps()) ++ends[end_of(*step)];
  }
  std::vector<std::vector<std::vector<const Step*>>> stretches;
  for (size_t i = 0; i < groupings.size(); ++i) {
    size_t at = 0;
    std::vector<const Step*> steps = groupings[i].plan.steps();
    std::ranges::sort(steps, {}, &Step::turn);
    for (const Step* step : steps) {
      if (at == stretches.size()) stretches.emplace_back(groupings.size());
      stretches[at][i].push_back(step);
      if (ends[end_of(*step)] == groupings.size()) ++at;
    }
  }
  return stretches;
}

}  // namespace

Choices choices_of(const Plan& plan) {
  Choices choices;
  for (const Step* step : plan.steps()) choices.emplace(step->key, step->variant.name);
  for (const Step* step : plan.steps()) add_merges(*step, choices);
  return choices;
}

std::vector<Grouping> groupings_of(const Planner& planner, const Capabilities& capabilities,
                                   const PlanOptions& options) {
  const auto plan_both = [&](const std::pair<Merging, Choices>& one,
                             const std::pair<Merging, Choices>& other) {
    std::array<Grouping, 2> both;
    parallel_for(2, [&](size_t i) {
      Grouping& grouping = both.at(i);
      grouping.options = options;
      std::tie(grouping.options.merging, grouping.options.choices) = i == 0 ? one : other;
      grouping.plan = planner.plan(capabilities, grouping.options);
    });
    return both;
  };
  auto [earliest, unmerged] = plan_both({Merging::plausible, {}}, {Merging::never, {}});
  // Of each chain of merges, decline the first, or else the last.
  Choices later;
  Choices shorter;
  for (const Step* step : earliest.plan.steps()) {
    Names taken;
    for (const Merge& merge : step->merges) {
      if (merge.taken) taken.push_back(merge.key);
    }
    if (!taken.empty()) later[taken.front()] = kApart;
    if (taken.size() > 1) shorter[taken.back()] = kApart;
  }
  std::vector<Grouping> groupings;
  std::set<Choices> seen{choices_of(unmerged.plan)};
  const auto add = [&](Grouping& grouping) {
    if (seen.insert(choices_of(grouping.plan)).second) groupings.push_back(std::move(grouping));
  };
  add(earliest);
  for (Grouping& other : plan_both({Merging::plausible, later}, {Merging::plausible, shorter})) add(other);
  groupings.push_back(std::move(unmerged));
  return groupings;
}

PlanOptions fastest_mixture(const std::vector<Grouping>& groupings,
                            const std::function<double(const Step&)>& time_of) {
  PlanOptions options = groupings[0].options;
  options.merging = Merging::never;
  for (const auto& stretch : stretches_of(groupings)) {
    std::vector<double> times;
    for (const std::vector<const Step*>& steps : stretch) {
      times.push_back(0);
      for (const Step* step : steps) times.back() += time_of(*step);
    }
    // Of equal times, and so of unknown ones, the last has no merge.
    const auto fastest = std::min_element(times.rbegin(), times.rend());
    for (const Step* step : stretch[times.rend() - fastest - 1]) add_merges(*step, options.choices);
  }
  return options;
}

}  // namespace vkfuse
