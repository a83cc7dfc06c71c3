#pragma once

#include <map>
#include <optional>

#include "kernels/catalog.hpp"

namespace vkfuse {

struct Timed {
  Candidate variant;
  double ms = 0;
};

// What is known of one kernel's variants, and which to measure next.
class Search {
 public:
  // `candidates` come in the heuristic's order.
  explicit Search(std::vector<Candidate> candidates) : untried_(std::move(candidates)) {}

  // Takes the most promising, or now and then the best of a family not yet tried. Empty when all have been
  // taken.
  std::optional<std::string> take_next();
  void record(const Candidate& variant, double ms);
  void reject(const std::string& variant) { tried_.erase(variant); }

  bool exhausted() const { return untried_.empty(); }
  size_t tried() const { return tried_.size(); }
  // The fastest first, by the median of their samples.
  std::vector<Timed> ranking() const;

 private:
  struct Samples {
    Candidate variant;
    std::vector<double> ms;
  };

  double hope_for(const Candidate& variant, const std::vector<Timed>& measured) const;

  std::vector<Candidate> untried_;
  std::vector<Variant> taken_;  // measured, or about to be
  std::map<std::string, Samples> tried_;
};

}  // namespace vkfuse
