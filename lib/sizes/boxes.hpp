#pragma once

#include "base/tensor.hpp"
#include "base/threads.hpp"

// The live elements of a padded tensor lie at the start of each axis.

namespace vkfuse::sizes {

// Copies a box of this extent from the start of `from` to `to`, where it begins at element `offset`.
void copy_box(const Tensor& from, const Shape& extent, Tensor& to, int64_t offset = 0,
              Workers* workers = nullptr);
// Fills it with zeros, or with NaN if it holds floats that nothing should read, so that a mistake cannot be
// quiet.
void clear_spare(Tensor& tensor, bool with_zeros, Workers* workers = nullptr);

}  // namespace vkfuse::sizes
