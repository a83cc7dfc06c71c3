#pragma once

#include <nanobind/nanobind.h>

#include "base/tensor.hpp"

// Between NumPy's arrays and tensors, with no copy. All of it needs the GIL.

namespace vkfuse::python {

namespace nb = nanobind;

// Of a dict of dense arrays, which must outlive the tensors.
Tensors borrow_arrays(const nb::dict& arrays);

// The array keeps `tensor` alive.
nb::object to_array(const std::shared_ptr<Tensor>& tensor);

}  // namespace vkfuse::python
