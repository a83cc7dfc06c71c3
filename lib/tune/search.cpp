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

// The logarithm of the time to hope for. The heuristic is likely to be off as it was for the measured
// neighbours, and where there are few it may well be too gloomy.
double Search::hope_for(const Candidate& variant, const std::vector<Timed>& measured) const {
  constexpr double kTrust = 0.7;
  constexpr double kPriorWeight = 0.05;
  constexpr double kOptimism = 0.15;
  double errors = 0;
  double weights = 0;
  for (const auto& [other, ms] : measured) {
    const double weight =
        std::exp(-distance(variant, other)) + kPriorWeight / static_cast<double>(measured.size());
    errors += weight * (std::log(std::max(ms, 1e-4)) - kTrust * std::log(other.cost));
    weights += weight;
  }
  double known = kPriorWeight;
  for (const Variant& other : taken_) known += std::exp(-distance(variant, other));
  return kTrust * std::log(variant.cost) + (weights > 0 ? errors / weights : 0) -
         kOptimism * std::sqrt(kPriorWeight / known);
}

std::optional<std::string> Search::take_next() {
  if (untried_.empty()) return std::nullopt;
  const auto is_new = [&](const Candidate& variant) {
    return std::ranges::count(taken_, variant.family, &Variant::family) == 0;
  };
  auto next = taken_.size() % 8 == 3 ? std::ranges::find_if(untried_, is_new) : untried_.end();
  if (next == untried_.end()) {
    const std::vector<Timed> measured = ranking();
    std::vector<double> hopes;
    for (const Candidate& variant : untried_) hopes.push_back(hope_for(variant, measured));
    next = untried_.begin() + (std::ranges::min_element(hopes) - hopes.begin());
  }
  taken_.push_back(*next);
  untried_.erase(next);
  return taken_.back().name;
}

void Search::record(const Candidate& variant, double ms) {
  if (std::erase_if(untried_, [&](const Candidate& other) { return other.name == variant.name; }) > 0)
    taken_.push_back(variant);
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
