#pragma once

#include <map>
#include <optional>

#include "graph/graph.hpp"

namespace vkfuse {

// What is known of one kernel's variants, and which to measure next.
class Search {
 public:
  // `candidates` come in the heuristic's order.
  explicit Search(Names candidates) : untried_(std::move(candidates)) {}

  // Takes the heuristic's next pick, the best of a family not yet tried, or the nearest neighbour of the
  // fastest so far, in turn. Empty when all have been taken.
  std::optional<std::string> take_next();
  void record(const std::string& variant, double ms);
  void reject(const std::string& variant) { samples_.erase(variant); }

  bool exhausted() const { return untried_.empty(); }
  size_t tried() const { return samples_.size(); }
  // The fastest first, by the median of their samples.
  std::vector<std::pair<double, std::string>> ranking() const;

 private:
  Names untried_;
  std::map<std::string, std::vector<double>> samples_;
  size_t turns_ = 0;
};

}  // namespace vkfuse
