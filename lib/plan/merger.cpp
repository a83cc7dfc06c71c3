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

double cycles_of(std::span<const Draft> drafts) {
  double cycles = 0;
  for (const Draft& draft : drafts) cycles += draft.cycles;
  return cycles;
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
  // Parts that were measured before there was such a merge give way to no prediction.
  const bool are_tuned = options.merging == Merging::predicted && options.choices.contains(feeder.step.key) &&
                         options.choices.contains(draft.step.key);
  if (chosen ? choice->second != kApart : !are_tuned) {
    std::optional<Draft> both = draft_of(*task, step, draft.stage, options);
    if (!both) return std::nullopt;
    if (chosen || both->cycles < tolerated_ratio(options.merging) * (feeder.cycles + draft.cycles)) {
      both->own_nodes = feeder.own_nodes;
      both->own_nodes.insert(both->own_nodes.end(), draft.own_nodes.begin(), draft.own_nodes.end());
      both->step.merges = feeder.step.merges;
      both->step.merges.insert(both->step.merges.end(), draft.step.merges.begin(), draft.step.merges.end());
      both->step.merges.push_back({step.key, true});
      return both;
    }
  }
  draft.step.merges.push_back({step.key, false});
  return std::nullopt;
}

// The draft with the second part of the last merge, which would then be undone.
std::optional<Draft> Merger::merged_instead(const Sequence& sequence, Draft& draft, const Unit& unit) const {
  const std::vector<Draft>& parts = sequence.unmerged;
  if (parts.empty() || !can_join(parts.back(), {}, draft)) return std::nullopt;
  const auto has_layout = [&](const Operand& operand) {
    const auto stored = layouts.find(operand.value);
    return stored != layouts.end() && stored->second == operand.layout;
  };
  for (const Draft& part : parts) {
    for (const Operand& operand : part.kernel.operands) {
      if (operand.is_arena_output() && !has_layout(operand)) return std::nullopt;
    }
  }
  return merged(parts.back(), draft, unit);
}

void Merger::add(Draft draft, const Unit& unit, Sequence& sequence) const {
  std::vector<Draft>& drafts = sequence.drafts;
  const auto is_chosen = [&](const Draft& one) { return options.choices.contains(one.step.key); };
  std::optional<Draft> both;
  auto from = drafts.end();
  while (!both && from != drafts.begin() && drafts.end() - from < kMostLookedBack) {
    --from;
    if (can_join(*from, {from + 1, drafts.end()}, draft)) both = merged(*from, draft, unit);
  }
  // What stands between `from` and the merged draft.
  std::vector<Draft> kept;
  if (both) kept.assign(from + 1, drafts.end());
  if (std::optional<Draft> rival =
          both && is_chosen(*both) ? std::nullopt : merged_instead(sequence, draft, unit)) {
    const auto undone = drafts.begin() + static_cast<ptrdiff_t>(sequence.unmerged_from);
    const std::span restored(sequence.unmerged.begin(), sequence.unmerged.end() - 1);
    const double otherwise =
        cycles_of({undone, drafts.end()}) + (both ? both->cycles - from->cycles : draft.cycles);
    if (is_chosen(*rival) || cycles_of(restored) + rival->cycles < otherwise) {
      if (both) {
        for (Draft* one : {&*rival, &draft})
          one->step.merges.insert(one->step.merges.begin(), {both->step.key, false});
      }
      both = std::move(rival);
      from = undone;
      kept.assign(restored.begin(), restored.end());
    }
  }
  if (!both) return sequence.append(std::move(draft));
  std::vector<Draft> unmerged(std::make_move_iterator(from), std::make_move_iterator(drafts.end()));
  draft.step.merges.push_back({both->step.key, false});
  unmerged.push_back(std::move(draft));
  sequence.unmerged_from = static_cast<size_t>(from - drafts.begin());
  drafts.erase(from, drafts.end());
  std::ranges::move(kept, std::back_inserter(drafts));
  sequence.append(std::move(*both));
  // In fp32 the one rival is a depthwise convolution in a product's loads, which wins predictions but not
  // races.
  if (!is_chosen(drafts.back()) && drafts.back().task.halves && options.merging != Merging::always)
    sequence.unmerged = std::move(unmerged);
}

}  // namespace vkfuse
