#pragma once

#include <set>

#include "base/digest.hpp"

namespace vkfuse {

// A weight is known by its content and its packing. A name would not do, since passes make new weights.
struct WeightId {
  Digest source;  // of the tensor that it is made from
  Digest recipe;  // of all else that decides its bytes

  auto operator<=>(const WeightId&) const = default;

  // The same source, after one more step. `how` must say all that the step does.
  WeightId then(const std::string& how) const { return {source, digest_of(to_string(recipe) + how)}; }
  std::string text() const { return to_string(source) + to_string(recipe); }
};

using WeightIds = std::set<WeightId>;

// Whether `ids` have this weight's source, but only in other packings.
inline bool would_duplicate(const WeightIds& ids, const WeightId& id) {
  const auto first = ids.lower_bound({id.source});
  return first != ids.end() && first->source == id.source && !ids.contains(id);
}

}  // namespace vkfuse
