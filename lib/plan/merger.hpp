#pragma once

#include "plan/draft.hpp"
#include "plan/partition.hpp"

namespace vkfuse {

// Offers a new draft to the kernels together with one that feeds it.
struct Merger {
  const Partition& partition;
  const PlanOptions& options;
  const Recipes& waiting;
  const Layouts& layouts;
  const Bundles& bundles;

  // If a merge is chosen, `draft`, which is of `unit`, takes in one of the last of `earlier` and removes it.
  void merge_with_recent(Draft& draft, const Unit& unit, std::vector<Draft>& earlier) const;

 private:
  bool only_feeds(const std::string& value, const Unit& unit) const;
  std::optional<Task> joined(const Task& earlier, const Task& later, const Unit& unit) const;
  bool can_join(const Draft& feeder, std::span<const Draft> between, const Draft& draft) const;
  std::optional<Draft> merged(const Draft& feeder, Draft& draft, const Unit& unit) const;
};

}  // namespace vkfuse
