#include "codegen/index.hpp"

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "kernels/gemm/lane_map.hpp"
#include "support/catch.hpp"

using namespace vkfuse;

TEST_CASE("simplified indices keep their values and their ranges") {
  constexpr int64_t kCount = 60;
  std::minstd_rand random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp): tests repeat
  for (int trial = 0; trial < 400; ++trial) {
    Index index = Index::variable("i", kCount);
    Ints values(kCount);
    std::iota(values.begin(), values.end(), 0);
    for (int step = 0; step < 5; ++step) {
      const auto n = static_cast<int64_t>(1 + random() % 12);
      const auto rule = random() % 5;
      const auto apply = [&](const auto& x) -> std::decay_t<decltype(x)> {
        if (rule == 4) return x / n * (n + 4) + x % n;
        return rule == 0 ? x * n : rule == 1 ? x / n : rule == 2 ? x % n : x + n;
      };
      index = apply(index);
      for (int64_t& value : values) value = apply(value);
    }
    Ints evaluated;
    for (int64_t i = 0; i < kCount; ++i) evaluated.push_back(index.evaluate("i", i));
    INFO(index.glsl());
    REQUIRE(evaluated == values);
    REQUIRE_FALSE(index.within(*std::max_element(values.begin(), values.end())));
  }
}

TEST_CASE("a reshape and its inverse leave plain arithmetic") {
  const Index row = Index::variable("row", 2 * 7 * 5);
  CHECK(flatten(unflatten(row, {2, 7, 5}), {2, 7, 5}).glsl() == "row");
  const Index lanes = Index::variable("quad", 12) * 4 + Index::lane();
  CHECK((lanes % 16).aligned_start(4).has_value());
  CHECK_FALSE((lanes % 6).aligned_start(4).has_value());
}

TEST_CASE("lanes that hold pairs in blocks get whole quads") {
  const LaneMap map = lane_map(desktop_capabilities()).value_or(LaneMap{});
  CHECK_FALSE(map.transposed);
  CHECK(map.x.length == 4);
  CHECK(map.x.row.glsl() == "i * 8u + (lane / 4u)");
  CHECK(map.sums.place.glsl() == "(lane % 4u)");
  CHECK(std::set(map.weights.begin(), map.weights.end()).size() == 256);
}

TEST_CASE("lanes that hold columns compute the transposed product") {
  Capabilities capabilities = desktop_capabilities();
  Fragment fragment{16, 16, 16};
  // Both halves of the subgroup hold all of A and B, and alternate rows of the sum.
  for (uint32_t lane = 0; lane < 32; ++lane) {
    for (uint32_t i = 0; i < 16; ++i) {
      fragment.held[0].push_back(lane % 16 * 16 + i);
      fragment.held[1].push_back(i * 16 + lane % 16);
      if (i < 8) fragment.held[2].push_back((2 * i + lane / 16) * 16 + lane % 16);
    }
  }
  capabilities.matrix = fragment;
  const LaneMap map = lane_map(capabilities).value_or(LaneMap{});
  CHECK(map.transposed);
  CHECK(map.x.count == 4);
  CHECK(map.sums.count == 2);
}

TEST_CASE("an unknown or irregular fragment has no lane map") {
  Capabilities capabilities = desktop_capabilities();
  Fragment fragment = with_known_layout({16, 16, 16}, GpuFamily::nvidia, 32);
  std::swap(fragment.held[2][3], fragment.held[2][200]);
  capabilities.matrix = fragment;
  CHECK_FALSE(lane_map(capabilities).has_value());
  capabilities.matrix = Fragment{16, 16, 16};
  CHECK_FALSE(lane_map(capabilities).has_value());
}
