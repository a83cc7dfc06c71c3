#pragma once

#include "base/tensor.hpp"

// A quantizer turns the least error at a tie into a whole step, and the next layer spreads that step over
// many values, some of which then round the other way in their turn. Two right runs of a deep model can thus
// end far apart, unless one takes over the other's codes wherever they are all but the same.
namespace vkfuse {

// Whether these are codes, and so many that chance can be told from a fault.
bool can_flip(const TensorType& type);

// How many codes differ, if they are few and each is off by a few steps at most. Otherwise 0.
int64_t count_flips(const Tensor& got, const Tensor& want);

}  // namespace vkfuse
