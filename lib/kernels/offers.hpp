#pragma once

#include <algorithm>
#include <memory>

#include "kernels/cost.hpp"
#include "kernels/families.hpp"

namespace vkfuse {

// Adds one variant, if it fits the device.
inline void offer(Candidates& candidates, const Task& task, std::string name, const Demand& demand,
                  std::function<void(Program&)> write) {
  if (!fits(demand, *task.capabilities)) return;
  candidates.push_back(
      {std::move(name), predicted_cycles(demand, *task.capabilities), demand.accesses, std::move(write)});
}

// The most variants of one family that are offered: beyond them the prediction is seldom beaten.
constexpr size_t kMostOfAFamily = 64;

// Sifts the many variants of a family, and makes candidates of the likeliest that fit the device. A `Variant`
// has `name()`, and a `Family` has `demand(variant)` and `write(program, variant)`.
template <typename Family, typename Variant>
class Offers {
 public:
  Offers(Family family, const Task& task)
      : family_(std::make_shared<const Family>(std::move(family))), capabilities_(task.capabilities) {}

  void consider(const Variant& variant) {
    const Demand demand = family_->demand(variant);
    if (!fits(demand, *capabilities_)) return;
    ranking_.emplace_back(predicted_cycles(demand, *capabilities_), variants_.size());
    variants_.push_back(variant);
  }

  void add_to(Candidates& candidates) {
    const auto end = ranking_.begin() + static_cast<ptrdiff_t>(std::min(ranking_.size(), kMostOfAFamily));
    std::partial_sort(ranking_.begin(), end, ranking_.end());
    for (auto ranked = ranking_.begin(); ranked != end; ++ranked) {
      const Variant& variant = variants_[ranked->second];
      candidates.push_back(
          {variant.name(), ranked->first, family_->demand(variant).accesses,
           [family = family_, variant](Program& program) { family->write(program, variant); }});
    }
  }

 private:
  std::shared_ptr<const Family> family_;
  const Capabilities* capabilities_;
  std::vector<Variant> variants_;
  std::vector<std::pair<double, size_t>> ranking_;
};

}  // namespace vkfuse
