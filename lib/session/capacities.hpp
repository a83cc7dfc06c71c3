#pragma once

#include "sizes/padding.hpp"

// Which sizes to leave open in a compilation, and with how much room.

namespace vkfuse {

// An input in one run.
struct Given {
  const Input* input = nullptr;
  const Tensor* stored = nullptr;  // null if it has no value. A carried one may have spare room
  const Shape* shape = nullptr;
  bool decides = false;  // a shape, by its values

  bool may_be_padded() const { return stored && !decides; }
};
using Givens = std::vector<Given>;  // in the graph's order

// The first shape is compiled as it is. A dimension that is then seen to change gets a capacity.
class SizeHistory {
 public:
  explicit SizeHistory(const Graph& graph);

  void record(const Givens& givens);
  // The capacity that a dimension would get after the last record, or its size if it would stay fixed.
  int64_t capacity(size_t input, size_t axis) const;

  sizes::Assumptions assume(const Givens& givens) const;
  // For the stated ranges, the largest first. Each has about half the room of the last.
  std::vector<sizes::Assumptions> assume_ahead(const Givens& givens) const;

 private:
  struct Seen {
    std::optional<SizeRange> range;
    int64_t size = -1;
    bool has_changed = false;
    int steps = 0;  // the last changes that each added one
    bool grows = false;
    uint64_t kind = 0;  // equal for dimensions that have always been equal
  };

  template <typename Capacity>
  sizes::Assumptions assume(const Givens& givens, const Capacity& capacity_of) const;

  std::vector<std::vector<Seen>> seen_;  // by input and axis
};

// What would be pinned if all open dimensions varied, tried at an example of their sizes.
Names pins_of(const Graph& open);

}  // namespace vkfuse
