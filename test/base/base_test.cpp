#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/shape.hpp"
#include "base/tensor.hpp"
#include "base/threads.hpp"
#include "support/catch.hpp"

using namespace vkfuse;

TEST_CASE("every half survives a round trip through float") {
  size_t wrong = 0;
  for (uint32_t bits = 0; bits <= 0xFFFFU; ++bits) {
    const float value = half_to_float(static_cast<uint16_t>(bits));
    const bool is_nan = (bits & 0x7FFFU) > 0x7C00U;
    if (is_nan ? !std::isnan(value) : float_to_half(value) != bits) ++wrong;
  }
  CHECK(wrong == 0);
}

TEST_CASE("halves round to nearest even and overflow to infinity") {
  CHECK(half_to_float(float_to_half(2049.0F)) == 2048.0F);
  CHECK(half_to_float(float_to_half(2051.0F)) == 2052.0F);
  CHECK(half_to_float(float_to_half(65519.0F)) == kLargestHalf);
  CHECK(std::isinf(half_to_float(float_to_half(65520.0F))));
  CHECK(float_to_half(0x1p-25F) == 0);
  CHECK(float_to_half(0x1.8p-24F) == 2);
}

TEST_CASE("shapes broadcast as in NumPy") {
  CHECK(broadcast_shapes({3, 1}, {2, 1, 4}) == Shape{2, 3, 4});
  CHECK(broadcast_shapes({0}, {1}) == Shape{0});
  CHECK_THROWS_WITH(broadcast_shapes({3}, {4}), mentions("[3] and [4]"));
}

TEST_CASE("a size that overflows is an error") {
  CHECK_THROWS_WITH(element_count({1LL << 32, 1LL << 32}), mentions("too large"));
  CHECK_THROWS_WITH(element_count({0, 1LL << 32, 1LL << 32}), mentions("too large"));
}

TEST_CASE("a large tensor starts on a page, and is all zeros") {
  const Tensor tensor({DType::uint8, {1'000'001}});
  CHECK(reinterpret_cast<uintptr_t>(tensor.bytes().data()) % 4096 == 0);
  CHECK(std::ranges::count(tensor.bytes(), std::byte{0}) == 1'000'001);
}

TEST_CASE("a typo gets the nearest word, and nonsense gets none") {
  CHECK(did_you_mean("rleu", {"add", "relu"}) == "; did you mean 'relu'?");
  CHECK(did_you_mean("quaternion", {"add", "relu"}).empty());
}

TEST_CASE("parallel_for visits every item and passes on an exception") {
  std::vector<int> visits(100);
  parallel_for(visits.size(), [&](size_t i) { ++visits[i]; });
  CHECK(visits == std::vector<int>(100, 1));
  CHECK_THROWS_WITH(parallel_for(8, [](size_t) { invalid("stop"); }), "stop");
}
