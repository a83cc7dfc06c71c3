#pragma once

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

struct Ranked {
  double cycles;
  size_t number;
  int64_t registers;
};

// The numbers of those that are worth offering, the likeliest first.
std::vector<size_t> shortlist_of(std::vector<Ranked> ranking);

// Sifts the many variants of a family, and makes candidates of the likeliest that fit the device. A `Tile`
// has `variant()`, and a `Family` has `demand(tile)` and `write(program, tile)`.
template <typename Family, typename Tile>
class Offers {
 public:
  Offers(Family family, const Task& task)
      : family_(std::make_shared<const Family>(std::move(family))), task_(&task) {}

  void consider(const Tile& tile) { tiles_.push_back(tile); }

  void add_to(Candidates& candidates) const {
    if (tiles_.empty()) return;
    const auto [shortlist, is_new] = task_->shortlists->try_emplace(key());
    if (is_new) shortlist->second = likeliest();
    for (const size_t number : shortlist->second) {
      const Tile& tile = tiles_[number];
      offer(candidates, *task_, tile.variant(), family_->demand(tile),
            [family = family_, tile](Program& program) { family->write(program, tile); });
    }
  }

 private:
  // One task may offer a family several times, with other tiles or other loads.
  std::string key() const {
    const Demand last = family_->demand(tiles_.back());
    return fmt::format("{} {} {} {} {} {}", task_->key, tiles_.size(), tiles_.back().variant().name,
                       last.instructions, last.registers, last.shared_bytes);
  }

  std::vector<size_t> likeliest() const {
    std::vector<Ranked> ranking;
    for (size_t number = 0; number < tiles_.size(); ++number) {
      const Demand demand = family_->demand(tiles_[number]);
      if (fits(demand, *task_->capabilities))
        ranking.push_back({predicted_cycles(demand, *task_->capabilities), number, demand.registers});
    }
    return shortlist_of(std::move(ranking));
  }

  std::shared_ptr<const Family> family_;
  const Task* task_;
  std::vector<Tile> tiles_;
};

}  // namespace vkfuse
