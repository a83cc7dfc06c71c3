#pragma once

#include <algorithm>
#include <memory>

#include "kernels/cost.hpp"
#include "kernels/families.hpp"

namespace vkfuse {

// Adds one variant, if it fits the device.
inline void offer(Candidates& candidates, const Task& task, Variant variant, const Demand& demand,
                  std::function<void(Program&)> write) {
  if (!fits(demand, *task.capabilities)) return;
  candidates.push_back(
      {{std::move(variant), demand, predicted_cycles(demand, *task.capabilities)}, std::move(write)});
}

// Lets `add` offer variants that are all but sure to lose, for reasons that their demands do not show, if
// `are_unlikely`. Then only `tune` takes them, or a device on which the others are at fault.
template <typename Add>
void offer_as(bool are_unlikely, Candidates& candidates, const Add& add) {
  const size_t before = candidates.size();
  add();
  for (size_t i = before; are_unlikely && i < candidates.size(); ++i) candidates[i].cost *= 1000;
}

// The most variants of one family that are offered: beyond them the prediction is seldom beaten.
constexpr size_t kMostOfAFamily = 64;

// Sifts the many variants of a family, and makes candidates of the likeliest that fit the device. A `Tile`
// has `variant()`, and a `Family` has `demand(tile)` and `write(program, tile)`.
template <typename Family, typename Tile>
class Offers {
 public:
  Offers(Family family, const Task& task)
      : family_(std::make_shared<const Family>(std::move(family))), capabilities_(task.capabilities) {}

  void consider(const Tile& tile) {
    const Demand demand = family_->demand(tile);
    if (!fits(demand, *capabilities_)) return;
    ranking_.emplace_back(predicted_cycles(demand, *capabilities_), tiles_.size());
    tiles_.push_back(tile);
  }

  void add_to(Candidates& candidates) {
    const auto end = ranking_.begin() + static_cast<ptrdiff_t>(std::min(ranking_.size(), kMostOfAFamily));
    std::partial_sort(ranking_.begin(), end, ranking_.end());
    for (auto ranked = ranking_.begin(); ranked != end; ++ranked) {
      const Tile& tile = tiles_[ranked->second];
      candidates.push_back({{tile.variant(), family_->demand(tile), ranked->first},
                            [family = family_, tile](Program& program) { family->write(program, tile); }});
    }
  }

 private:
  std::shared_ptr<const Family> family_;
  const Capabilities* capabilities_;
  std::vector<Tile> tiles_;
  std::vector<std::pair<double, size_t>> ranking_;
};

}  // namespace vkfuse
