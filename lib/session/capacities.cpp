#include "session/capacities.hpp"

#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace vkfuse {
namespace {

// Fewer rows than a matrix fragment's cost no less.
constexpr int64_t kLeastCapacity = 16;
constexpr int64_t kLeastCache = 256;
constexpr size_t kMostRungs = 8;
// A shape must fit a rung along each axis, so with several it leaves more room spare. The first halvings,
// where that costs most, then get a rung between.
constexpr size_t kFineHalvings = 2;

int64_t power_of_two(int64_t size) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size)));
}

// Small work waits for its dispatches, and large work for its elements, so the steps get finer. The first
// axis is mostly a batch, whose every row costs.
int64_t rounded(int64_t size, size_t axis) {
  if (size <= (axis == 0 ? 8 : 64)) return std::max(power_of_two(size), axis == 0 ? 1 : kLeastCapacity);
  return round_up(size, std::max<int64_t>(power_of_two(size) / 8, axis == 0 ? 4 : 32));
}

// Near `share` of the range's end, on the round sizes that a dimension with no range gets.
int64_t rung_of(const SizeRange& range, double share, size_t axis) {
  const int64_t size =
      std::max<int64_t>({std::llround(share * static_cast<double>(range.most)), range.least, 2});
  if (size <= 64 || size >= range.most) return std::min(rounded(size, axis), range.most);
  const int64_t unit = std::max<int64_t>(power_of_two(size) / 8, 32);
  return std::min(std::max(round_up(size - unit / 2, unit), round_up(range.least, 32)), range.most);
}

// A mask over a cache and the new tokens is as long as both. Seeing that spares it a capacity of its own.
void find_sums(sizes::Assumptions& assumed, const std::vector<bool>& grows) {
  using sizes::Size;
  std::map<int64_t, Size> known;
  for (const auto& [name, dims] : assumed.inputs) {
    for (const Size& dim : dims)
      known.insert_or_assign(dim.at(assumed.live), dim.varies() || !known.contains(dim.at(assumed.live))
                                                       ? dim
                                                       : known[dim.at(assumed.live)]);
  }
  for (size_t part = 0; part < grows.size(); ++part) {
    for (size_t sum = 0; sum < grows.size() && grows[part]; ++sum) {
      const int64_t rest = assumed.live[sum] - assumed.live[part];
      if (rest <= 0 || !known.contains(rest) || (rest > 1 && !known[rest].varies())) continue;
      for (auto& [name, dims] : assumed.inputs) {
        for (Size& dim : dims) dim = dim.with(sum, Size::symbol(part) + known[rest]);
      }
    }
  }
}

}  // namespace

SizeHistory::SizeHistory(const Graph& graph) {
  for (const Input& input : graph.inputs) {
    std::vector<Seen>& dims = seen_.emplace_back(input.dims.size());
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      const auto* name = std::get_if<std::string>(&input.dims[axis]);
      if (name && graph.ranges.contains(*name))
        dims[axis] = {.range = graph.ranges.at(*name), .has_changed = true, .kind = stable_hash(*name)};
    }
  }
}

void SizeHistory::record(const Givens& givens) {
  for (size_t i = 0; i < givens.size(); ++i) {
    if (!givens[i].may_be_padded() || !allows(*givens[i].input, *givens[i].shape)) continue;
    if (seen_[i].size() != givens[i].shape->size()) seen_[i].assign(givens[i].shape->size(), {});
    for (size_t axis = 0; axis < seen_[i].size(); ++axis) {
      if (!is_open(*givens[i].input, axis)) continue;
      Seen& seen = seen_[i][axis];
      const int64_t size = (*givens[i].shape)[axis];
      const int64_t before = std::exchange(seen.size, size);
      seen.has_changed |= before >= 0 && before != size;
      if (size != before) seen.steps = size == before + 1 ? seen.steps + 1 : 0;
      seen.grows = axis > 0 && (seen.steps >= 2 || (givens[i].input->is_carried &&
                                                    (seen.grows || (before >= 0 && size > before))));
      seen.kind = seen.kind * 1'000'003 + static_cast<uint64_t>(size);
    }
  }
}

int64_t SizeHistory::capacity(size_t input, size_t axis) const {
  const Seen& seen = seen_[input][axis];
  // One row has kernels of its own.
  if (!seen.has_changed || seen.size <= 1) return seen.size;
  // With the token that joins it, a cache then fills whole tiles.
  return seen.grows ? round_up(seen.size + 2, std::max(power_of_two(seen.size + 2) / 8, kLeastCache)) - 1
                    : rounded(seen.size, axis);
}

// `capacity_of` gives 0 for a dimension that stays fixed.
template <typename Capacity>
sizes::Assumptions SizeHistory::assume(const Givens& givens, const Capacity& capacity_of) const {
  sizes::Assumptions assumed;
  std::map<uint64_t, size_t> symbols;
  std::vector<bool> grows;
  for (size_t i = 0; i < givens.size(); ++i) {
    if (!givens[i].may_be_padded()) continue;
    const Input& input = *givens[i].input;
    sizes::Sizes& dims = assumed.inputs[input.name] = {givens[i].shape->begin(), givens[i].shape->end()};
    for (size_t axis = 0; axis < dims.size() && allows(input, *givens[i].shape); ++axis) {
      const int64_t room = is_open(input, axis) ? capacity_of(i, axis) : 0;
      if (room == 0) continue;
      const auto [symbol, is_new] = symbols.try_emplace(seen_[i][axis].kind, symbols.size());
      dims[axis] = sizes::Size::symbol(symbol->second);
      if (!is_new) continue;
      assumed.live.push_back((*givens[i].shape)[axis]);
      assumed.capacity.push_back(room);
      assumed.symbol_names.push_back(fmt::format("axis {} of '{}'", axis, input.name));
      grows.push_back(seen_[i][axis].grows);
    }
  }
  find_sums(assumed, grows);
  return assumed;
}

sizes::Assumptions SizeHistory::assume(const Givens& givens) const {
  return assume(givens, [&](size_t input, size_t axis) {
    const Seen& seen = seen_[input][axis];
    return seen.has_changed && seen.size > 1 ? capacity(input, axis) : 0;
  });
}

std::vector<sizes::Assumptions> SizeHistory::assume_ahead(const Givens& givens) const {
  std::vector<sizes::Assumptions> rungs;
  size_t fine = 0;
  for (double halvings = 0; rungs.size() < kMostRungs + fine;
       halvings += halvings < static_cast<double>(fine) ? 0.5 : 1) {
    const double share =
        rungs.empty() ? 1 : std::exp2(-halvings / static_cast<double>(rungs[0].capacity.size()));
    sizes::Assumptions rung = assume(givens, [&](size_t input, size_t axis) {
      const std::optional<SizeRange>& range = seen_[input][axis].range;
      return range ? rung_of(*range, share, axis) : 0;
    });
    if (rung.capacity.empty() || share < 1e-6) break;
    fine = rung.capacity.size() > 1 ? kFineHalvings : 0;
    if (rungs.empty() || rungs.back().capacity != rung.capacity) rungs.push_back(std::move(rung));
  }
  return rungs;
}

Names pins_of(const Graph& open) {
  constexpr int64_t kExample = 64;
  sizes::Assumptions assumed;
  for (const Input& input : open.inputs) {
    sizes::Sizes& dims = assumed.inputs[input.name];
    for (const Dim& dim : input.dims) {
      const auto* name = std::get_if<std::string>(&dim);
      if (name && !is_among(*name, assumed.symbol_names)) {
        assumed.symbol_names.push_back(*name);
        assumed.live.push_back(open.ranges.contains(*name) ? open.ranges.at(*name).most
                               : dims.empty()              ? 2
                                                           : kExample);
        assumed.capacity.push_back(assumed.live.back());
      }
      dims.push_back(name ? sizes::Size::symbol(std::ranges::find(assumed.symbol_names, *name) -
                                                assumed.symbol_names.begin())
                          : std::get<int64_t>(dim));
    }
  }
  Names pins;
  sizes::pad_graph(open, assumed, pins);
  return pins;
}

}  // namespace vkfuse
