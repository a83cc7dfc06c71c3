#include "tune/search.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/timing.hpp"
#include "kernels/catalog.hpp"

namespace vkfuse {
namespace {

// A count of doublings.
double distance(const Variant& a, const Variant& b) {
  if (a.sizes.size() != b.sizes.size()) return HUGE_VAL;
  const auto doublings_in = [](int64_t size) { return std::log2(std::max(static_cast<double>(size), 0.5)); };
  double sum = a.family == b.family ? 0 : 1;
  for (size_t i = 0; i < a.sizes.size(); ++i)
    sum += std::abs(doublings_in(a.sizes[i]) - doublings_in(b.sizes[i]));
  return sum;
}

}  // namespace

std::optional<std::string> Search::take_next() {
  if (untried_.empty()) return std::nullopt;
  auto next = untried_.begin();
  ++turns_;
  if (turns_ % 8 == 3) {
    const auto is_new = [&](const Candidate& variant) {
      return std::ranges::none_of(
          tried_, [&](const auto& known) { return known.second.variant.family == variant.family; });
    };
    if (const auto found = std::find_if(untried_.begin(), untried_.end(), is_new); found != untried_.end())
      next = found;
  } else if (turns_ % 2 == 0 && turns_ > 4 && !tried_.empty()) {
    // The heuristic's rank counts a little, so that it settles which of several neighbours goes first.
    const Variant fastest = ranking()[0].variant;
    double least = HUGE_VAL;
    for (auto it = untried_.begin(); it != untried_.end(); ++it) {
      const double score =
          distance(fastest, *it) + 0.3 * std::log2(static_cast<double>(it - untried_.begin() + 1));
      if (score < least) std::tie(least, next) = std::pair(score, it);
    }
  }
  std::string variant = next->name;
  untried_.erase(next);
  return variant;
}

void Search::record(const Candidate& variant, double ms) {
  std::erase_if(untried_, [&](const Candidate& other) { return other.name == variant.name; });
  tried_.try_emplace(variant.name, Samples{variant}).first->second.ms.push_back(ms);
}

std::vector<Timed> Search::ranking() const {
  std::vector<Timed> ranked;
  ranked.reserve(tried_.size());
  for (const auto& [name, samples] : tried_) ranked.push_back({samples.variant, median(samples.ms)});
  std::ranges::stable_sort(ranked, {}, &Timed::ms);
  return ranked;
}

}  // namespace vkfuse
