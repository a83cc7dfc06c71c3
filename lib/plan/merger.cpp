#include "plan/merger.hpp"

#include <algorithm>
#include <cmath>

#include "plan/describe.hpp"

namespace vkfuse {
namespace {

constexpr ptrdiff_t kMostLookedBack = 4;

// Of a merged kernel's predicted time to that of its parts.
double tolerated_ratio(Merging merging) {
  if (merging == Merging::predicted) return 1;
  if (merging == Merging::plausible) return 1.5;
  return merging == Merging::always ? HUGE_VAL : 0;
}

}  // namespace

// Whether the one use of a value is the unit, directly or through work that waits.
bool Merger::only_feeds(const std::string& value, const Unit& unit) const {
  for (const std::string* at = &value; partition.readers_of(*at).size() == 1;) {
    const Unit& reader = partition.units[partition.readers_of(*at)[0]];
    if (&reader == &unit) return true;
    at = reader.outputs.data();
    if (!waiting.contains(*at)) return false;
  }
  return false;
}

// Both tasks in one, if their anchors agree on the precision.
std::optional<Task> Merger::joined(const Task& earlier, const Task& later, const Unit& unit) const {
  if (earlier.anchors().empty() ||
      (earlier.halves != later.halves && later.anchors()[0]->op != "reduce_mean"))
    return std::nullopt;
  Task task = earlier;
  std::copy_if(later.nodes.begin(), later.nodes.end(), std::back_inserter(task.nodes),
               [&](const Node& node) { return !earlier.producer(node.outputs[0]); });
  std::erase_if(task.results,
                [&](const Result& result) { return !result.dense && only_feeds(result.name, unit); });
  task.results.insert(task.results.begin(), later.results.begin(), later.results.end());
  find_inputs(task, layouts);
  return task.inputs.size() <= kMostTaskInputs ? std::optional(std::move(task)) : std::nullopt;
}

// Whether `feeder` feeds the draft, and nothing between them has read its results, so that it can move there.
bool Merger::can_join(const Draft& feeder, std::span<const Draft> between, const Draft& draft) const {
  const std::vector<Result>& results = feeder.task.results;
  const auto reads_it = [&](const Draft& reader) {
    return std::any_of(results.begin(), results.end(),
                       [&](const Result& result) { return reader.task.inputs.contains(result.name); });
  };
  const auto is_bundled = [&](const Result& result) { return bundles.place_of(result.name) != nullptr; };
  return feeder.stage == draft.stage && reads_it(draft) &&
         std::none_of(results.begin(), results.end(), is_bundled) &&
         std::none_of(between.begin(), between.end(), reads_it);
}

// Both drafts as one, if a kernel takes that and it is chosen. A merge that is declined is noted in `draft`.
std::optional<Draft> Merger::merged(const Draft& feeder, Draft& draft, const Unit& unit) const {
  const std::optional<Task> task = joined(feeder.task, draft.task, unit);
  if (!task) return std::nullopt;
  const Step step = describe_step(*task);
  const auto choice = options.choices.find(step.key);
  const bool chosen = choice != options.choices.end();
  if (!chosen || choice->second != kApart) {
    std::optional<Draft> both = draft_of(*task, step, draft.stage, options);
    if (!both) return std::nullopt;
    if (chosen || both->cycles < tolerated_ratio(options.merging) * (feeder.cycles + draft.cycles)) {
      both->own_nodes = feeder.own_nodes;
      both->step.merges = feeder.step.merges;
      both->step.merges.insert(both->step.merges.end(), draft.step.merges.begin(), draft.step.merges.end());
      both->step.merges.push_back({step.key, true});
      return both;
    }
  }
  draft.step.merges.push_back({step.key, false});
  return std::nullopt;
}

void Merger::merge_with_recent(Draft& draft, const Unit& unit, std::vector<Draft>& earlier) const {
  for (auto feeder = earlier.end(); feeder != earlier.begin() && earlier.end() - feeder < kMostLookedBack;) {
    --feeder;
    if (!can_join(*feeder, {feeder + 1, earlier.end()}, draft)) continue;
    if (std::optional<Draft> both = merged(*feeder, draft, unit)) {
      draft = std::move(*both);
      earlier.erase(feeder);
      return;
    }
  }
}

}  // namespace vkfuse
