#include "reference/compare.hpp"

#include <cmath>

#include "support/catch.hpp"

namespace vkfuse {
namespace {

TEST_CASE("a comparison that threads share finds the range and the first worst element of the whole") {
  const TensorType type{DType::float32, {4, 100'000}};
  Tensor want(type);
  Tensor got(type);
  for (Tensor* tensor : {&want, &got}) {
    tensor->set_double(7, 2);
    tensor->set_double(399'999, -8);
    tensor->set_double(9, NAN);
    tensor->set_double(300'000, INFINITY);
  }
  got.set_double(3, 0.5);
  got.set_double(150'000, 1);
  got.set_double(350'000, -1);

  const ValueRange range = range_of(want);
  CHECK(range.min == -8);
  CHECK(range.max == 2);
  CHECK(range.not_finite == 2);
  CHECK(to_string(compare("y", got, want)) == "y[1,50000] is 1, want 0 (error 0.12)");
}

TEST_CASE("a tensor that is missing is the worst difference") {
  const Tensor one = Tensor::scalar(DType::float32, 1);
  const Difference difference = compare({{"a", one}}, {{"a", one}, {"b", one}});
  CHECK(std::isinf(difference.error));
  CHECK(to_string(difference) == "b is missing");
}

}  // namespace
}  // namespace vkfuse
