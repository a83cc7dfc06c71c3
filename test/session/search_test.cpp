#include "tune/search.hpp"

#include <algorithm>

#include "support/catch.hpp"

using namespace vkfuse;

TEST_CASE("the search leaves the kin of a slow variant, and in the end takes each once") {
  // The heuristic likes every large tile better than any small one, and is wrong.
  std::vector<Candidate> candidates;
  for (const int64_t tile : {64, 4}) {
    for (int64_t step = 20; step < 40; ++step)
      candidates.push_back(
          {variant_of("tiles", "{} {}", tile, step), {}, 100 + static_cast<double>(candidates.size()) / 2});
  }
  Search search(candidates);
  size_t turns = 0;
  while (const std::optional<std::string> name = search.take_next()) {
    const Candidate& variant = *std::ranges::find(candidates, *name, &Candidate::name);
    search.record(variant, variant.sizes[0] == 64 ? 2 : 1);
    if (++turns == 4) CHECK(search.ranking()[0].ms == 1);
  }
  CHECK(turns == candidates.size());
  CHECK(search.tried() == turns);
}
