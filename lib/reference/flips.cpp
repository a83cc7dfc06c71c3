#include "reference/flips.hpp"

#include <cstdlib>

namespace vkfuse {
namespace {

constexpr int64_t kCodesForAFlip = 1000;
// A kernel may round twice, the second time in finer steps.
constexpr int64_t kMostSteps = 4;

}  // namespace

bool can_flip(const TensorType& type) {
  return !is_float(type.dtype) && type.dtype != DType::boolean && size_of(type.dtype) <= 2 &&
         type.count() >= kCodesForAFlip;
}

int64_t count_flips(const Tensor& got, const Tensor& want) {
  if (got.type() != want.type() || !can_flip(want.type()) || got == want) return 0;
  int64_t flips = 0;
  for (int64_t i = 0, count = want.count(); i < count; ++i) {
    const int64_t steps = std::abs(got.get_int(i) - want.get_int(i));
    if (steps > kMostSteps || (steps > 0 && ++flips > count / kCodesForAFlip)) return 0;
  }
  return flips;
}

}  // namespace vkfuse
