#pragma once

#include "base/tensor.hpp"

namespace vkfuse {

// The worst relative L2 error of a tensor or of any slice of it, where a slice is all the elements at one
// index along one axis. Short slices are left out, as one small element would be all of such a one. Integers
// count by the share that differs.
double sliced_error(const Tensor& got, const Tensor& want);

}  // namespace vkfuse
