#include "runtime/search.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "kernels/kernel.hpp"
#include "runtime/timing.hpp"

namespace vkfuse {
namespace {

std::vector<double> sizes_of(std::string_view variant) {
  std::vector<double> sizes;
  bool in_number = false;
  for (const char c : variant) {
    const bool digit = std::isdigit(static_cast<unsigned char>(c)) != 0;
    if (digit && !in_number) sizes.push_back(0);
    if (digit) sizes.back() = sizes.back() * 10 + (c - '0');
    in_number = digit;
  }
  return sizes;
}

// A variant's name is its family and its sizes, so the distance is a count of doublings.
double distance(std::string_view a, std::string_view b) {
  const std::vector<double> of_a = sizes_of(a);
  const std::vector<double> of_b = sizes_of(b);
  if (of_a.size() != of_b.size()) return HUGE_VAL;
  double sum = family_of(a) == family_of(b) ? 0 : 1;
  for (size_t i = 0; i < of_a.size(); ++i)
    sum += std::abs(std::log2(std::max(of_a[i], 0.5) / std::max(of_b[i], 0.5)));
  return sum;
}

}  // namespace

std::optional<std::string> Search::take_next() {
  if (untried_.empty()) return std::nullopt;
  auto next = untried_.begin();
  ++turns_;
  if (turns_ % 8 == 3) {
    const auto is_new = [&](const std::string& variant) {
      return std::none_of(samples_.begin(), samples_.end(),
                          [&](const auto& s) { return family_of(s.first) == family_of(variant); });
    };
    if (const auto found = std::find_if(untried_.begin(), untried_.end(), is_new); found != untried_.end())
      next = found;
  } else if (turns_ % 2 == 0 && turns_ > 4 && !samples_.empty()) {
    // The heuristic's rank counts a little, so that it settles which of several neighbours goes first.
    const std::string fastest = ranking()[0].second;
    double least = HUGE_VAL;
    for (auto it = untried_.begin(); it != untried_.end(); ++it) {
      const double score =
          distance(fastest, *it) + 0.3 * std::log2(static_cast<double>(it - untried_.begin() + 1));
      if (score < least) std::tie(least, next) = std::pair(score, it);
    }
  }
  std::string variant = std::move(*next);
  untried_.erase(next);
  return variant;
}

void Search::record(const std::string& variant, double ms) {
  std::erase(untried_, variant);
  samples_[variant].push_back(ms);
}

std::vector<std::pair<double, std::string>> Search::ranking() const {
  std::vector<std::pair<double, std::string>> ranked;
  for (const auto& [variant, samples] : samples_) ranked.emplace_back(median(samples), variant);
  std::sort(ranked.begin(), ranked.end());
  return ranked;
}

}  // namespace vkfuse
