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

// Lets `add` offer variants of families that go by another name here.
template <typename Add>
void offer_with_prefix(const char* prefix, Candidates& candidates, const Add& add) {
  const size_t before = candidates.size();
  add();
  for (Offer& offer : std::span(candidates).subspan(before)) {
    offer.family.insert(0, prefix);
    offer.name.insert(0, prefix);
  }
}

// The most variants of one family that are offered: beyond them the prediction is seldom beaten.
constexpr ptrdiff_t kMostOfAFamily = 64;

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
    tiles_.emplace_back(tile, demand.registers);
  }

  void add_to(Candidates& candidates) {
    std::ranges::sort(ranking_);
    int64_t least_registers = INT64_MAX;
    for (auto ranked = ranking_.begin(); ranked != ranking_.end(); ++ranked) {
      const auto& [tile, registers] = tiles_[ranked->second];
      // Each that is leaner than all before it stays too, for a driver on which those spill.
      if (ranked - ranking_.begin() >= kMostOfAFamily && registers >= least_registers) continue;
      least_registers = std::min(least_registers, registers);
      candidates.push_back(
          {{tile.variant(), family_->demand(tile), ranked->first},
           [family = family_, own = tile](Program& program) { family->write(program, own); }});
    }
  }

 private:
  std::shared_ptr<const Family> family_;
  const Capabilities* capabilities_;
  std::vector<std::pair<Tile, int64_t>> tiles_;  // with their registers
  std::vector<std::pair<double, size_t>> ranking_;
};

}  // namespace vkfuse
