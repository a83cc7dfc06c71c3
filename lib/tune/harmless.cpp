#include "tune/harmless.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>

namespace vkfuse {
namespace {

// Of the tolerance: layers that together cause less are not told apart.
constexpr double kNegligible = 0.25;
constexpr size_t kMostSingleTrials = 32;

// Halves each block until its error is small, and shares that among its layers.
void blame(const Layers& block, double error, double tolerance, const ErrorOf& error_of,
           std::map<size_t, double>& shares) {
  if (block.size() <= 1 || error <= kNegligible * tolerance) {
    for (const size_t layer : block) shares[layer] = error / std::sqrt(static_cast<double>(block.size()));
    return;
  }
  const auto middle = block.begin() + std::ssize(block) / 2;
  for (const Layers& half : {Layers(block.begin(), middle), Layers(middle, block.end())})
    blame(half, error_of(half), tolerance, error_of, shares);
}

}  // namespace

// The longest run of the most harmless layers that passes, and then any single other one that does.
Layers harmless_layers(Layers layers, double error, double tolerance, const ErrorOf& error_of,
                       const std::function<double(size_t)>& gain_of) {
  if (error <= tolerance) return layers;
  std::map<size_t, double> shares;
  blame(layers, error, tolerance, error_of, shares);
  // Errors add as squares. A layer that fails alone goes last, whatever it is worth.
  std::ranges::stable_sort(layers, {}, [&](size_t layer) {
    return std::pair(shares[layer] > tolerance, shares[layer] * shares[layer] / gain_of(layer));
  });
  ptrdiff_t passing = 0;
  for (ptrdiff_t failing = std::ssize(layers); failing - passing > 1;) {
    const ptrdiff_t middle = (passing + failing) / 2;
    (error_of({layers.begin(), layers.begin() + middle}) <= tolerance ? passing : failing) = middle;
  }
  Layers narrowed(layers.begin(), layers.begin() + passing);
  for (size_t next = passing + 1;
       next < std::min(layers.size(), passing + 1 + kMostSingleTrials) && shares[layers[next]] <= tolerance;
       ++next) {
    narrowed.push_back(layers[next]);
    if (error_of(narrowed) > tolerance) narrowed.pop_back();
  }
  return narrowed;
}

}  // namespace vkfuse
