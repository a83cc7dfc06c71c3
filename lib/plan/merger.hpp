#pragma once

#include "plan/draft.hpp"
#include "plan/partition.hpp"

namespace vkfuse {

// The drafts so far.
struct Sequence {
  std::vector<Draft> drafts;
  // If the last is a merge of halves that nobody asked for: the drafts from number `unmerged_from` on, as
  // they would be without it. Its second part may do better in a merge with the next draft.
  std::vector<Draft> unmerged;
  size_t unmerged_from = 0;

  void append(Draft draft) {
    drafts.push_back(std::move(draft));
    unmerged.clear();
  }
};

// Offers a new draft to the kernels together with one that feeds it.
struct Merger {
  const Partition& partition;
  const PlanOptions& options;
  const Recipes& waiting;
  const Layouts& layouts;
  const Bundles& bundles;

  // Adds `draft`, which is of `unit`. If a merge is chosen, it takes in one of the last drafts, and removes
  // it.
  void add(Draft draft, const Unit& unit, Sequence& sequence) const;

 private:
  bool only_feeds(const std::string& value, const Unit& unit) const;
  std::optional<Task> joined(const Task& earlier, const Task& later, const Unit& unit) const;
  bool can_join(const Draft& feeder, std::span<const Draft> between, const Draft& draft) const;
  std::optional<Draft> merged(const Draft& feeder, Draft& draft, const Unit& unit) const;
  std::optional<Draft> merged_instead(const Sequence& sequence, Draft& draft, const Unit& unit) const;
};

}  // namespace vkfuse
