#include "kernels/offers.hpp"

#include <algorithm>

namespace vkfuse {

std::vector<size_t> shortlist_of(std::vector<Ranked> ranking) {
  // Beyond these the prediction is seldom beaten.
  constexpr ptrdiff_t kMostOfAFamily = 64;
  const auto order = [](const Ranked& one) { return std::pair(one.cycles, one.number); };
  const auto rest = ranking.begin() + std::min(kMostOfAFamily, std::ssize(ranking));
  std::ranges::partial_sort(ranking, rest, {}, order);
  std::vector<size_t> numbers;
  int64_t least_registers = INT64_MAX;
  const auto keep = [&](const Ranked& one) {
    numbers.push_back(one.number);
    least_registers = std::min(least_registers, one.registers);
  };
  std::for_each(ranking.begin(), rest, keep);
  // Each that is leaner than all before it stays too, for a driver on which those spill.
  const auto is_leaner = [&](const Ranked& one) { return one.registers < least_registers; };
  const std::span lean(rest, std::partition(rest, ranking.end(), is_leaner));
  std::ranges::sort(lean, {}, order);
  for (const Ranked& one : lean) {
    if (is_leaner(one)) keep(one);
  }
  return numbers;
}

}  // namespace vkfuse
