#include "plan/arena.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

namespace vkfuse {
namespace {

// Address ranges, from start to end. Those that touch are merged, which keeps the sets small.
using Ranges = std::map<uint64_t, uint64_t>;

void add_range(Ranges& ranges, uint64_t start, uint64_t end) {
  auto next = ranges.upper_bound(end);
  while (next != ranges.begin() && std::prev(next)->second >= start) {
    start = std::min(start, std::prev(next)->first);
    end = std::max(end, std::prev(next)->second);
    ranges.erase(std::prev(next));
  }
  ranges[start] = end;
}

size_t time_span(const std::vector<Lifetime>& blocks) {
  size_t span = 1;
  for (const Lifetime& block : blocks) span = std::max(span, block.last + 1);
  return span;
}

// The addresses in use over time: a segment tree, so that a query meets few sets however many blocks there
// are.
class Occupancy {
 public:
  explicit Occupancy(size_t span)
      : leaves_(std::bit_ceil(span)), throughout_(2 * leaves_), sometime_(2 * leaves_) {}

  Ranges used(const Lifetime& block) const {
    Ranges all;
    visit(block, 1, 0, leaves_, [&](size_t node, bool covered) {
      for (const auto& [start, end] : covered ? sometime_[node] : throughout_[node])
        add_range(all, start, end);
    });
    return all;
  }

  void add(const Lifetime& block, uint64_t address) {
    visit(block, 1, 0, leaves_, [&](size_t node, bool covered) {
      add_range(sometime_[node], address, address + block.bytes);
      if (covered) add_range(throughout_[node], address, address + block.bytes);
    });
  }

 private:
  template <typename Visit>
  static void visit(const Lifetime& block, size_t node, size_t begin, size_t end, const Visit& at) {
    if (block.last < begin || block.first >= end) return;
    const bool covered = block.first <= begin && end <= block.last + 1;
    at(node, covered);
    if (covered) return;
    visit(block, 2 * node, begin, (begin + end) / 2, at);
    visit(block, 2 * node + 1, (begin + end) / 2, end, at);
  }

  size_t leaves_;
  std::vector<Ranges> throughout_;
  std::vector<Ranges> sometime_;
};

uint64_t lowest_gap(const Ranges& used, uint64_t bytes, uint64_t page) {
  uint64_t address = 0;
  for (const auto& [start, end] : used) {
    if (address + bytes <= start) break;
    address = std::max(address, end);
    if (address % page + bytes > page) address += page - address % page;
  }
  return address;
}

}  // namespace

std::vector<uint64_t> place_blocks(const std::vector<Lifetime>& blocks, uint64_t page) {
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), size_t{0});
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return blocks[a].bytes > blocks[b].bytes; });
  Occupancy occupancy(time_span(blocks));
  std::vector<uint64_t> addresses(blocks.size());
  for (const size_t i : order) {
    addresses[i] = lowest_gap(occupancy.used(blocks[i]), blocks[i].bytes, page);
    occupancy.add(blocks[i], addresses[i]);
  }
  return addresses;
}

uint64_t peak_bytes(const std::vector<Lifetime>& blocks) {
  std::vector<uint64_t> change(time_span(blocks) + 1);
  for (const Lifetime& block : blocks) {
    change[block.first] += block.bytes;
    change[block.last + 1] -= block.bytes;
  }
  std::partial_sum(change.begin(), change.end(), change.begin());
  return *std::max_element(change.begin(), change.end());
}

}  // namespace vkfuse
