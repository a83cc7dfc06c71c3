#include "arrays.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#include <array>

#include "base/error.hpp"

namespace vkfuse::python {
namespace {

nb::dlpack::dtype dlpack_type(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const Code code = is_float(dtype)             ? Code::Float
                    : dtype == DType::boolean   ? Code::Bool
                    : row_of(dtype).kind == 'u' ? Code::UInt
                                                : Code::Int;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

DType dtype_of(const nb::dlpack::dtype& given) {
  for (const DTypeRow& row : kDTypes) {
    if (dlpack_type(row.in_numpy) == given) return row.in_numpy;
  }
  invalid("an array has a type that vkfuse lacks");
}

}  // namespace

Tensors borrow_arrays(const nb::dict& arrays) {
  Tensors tensors;
  for (const auto& [name, value] : arrays) {
    const auto array = nb::cast<nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>>(value, false);
    const TensorType type{dtype_of(array.dtype()), {array.shape_ptr(), array.shape_ptr() + array.ndim()}};
    tensors[nb::cast<std::string>(name)] =
        Tensor(type, nullptr, {static_cast<const std::byte*>(array.data()), array.nbytes()});
  }
  return tensors;
}

nb::object to_array(const std::shared_ptr<Tensor>& tensor) {
  if (const DType dtype = row_of(tensor->dtype()).in_numpy; dtype != tensor->dtype())
    return to_array(std::make_shared<Tensor>(tensor->cast(dtype)));
  using Owner = std::shared_ptr<Tensor>;
  const nb::capsule owner(new Owner(tensor), [](void* held) noexcept { delete static_cast<Owner*>(held); });
  const std::vector<size_t> shape(tensor->shape().begin(), tensor->shape().end());
  return nb::ndarray<nb::numpy>(tensor->writable_bytes().data(), shape.size(), shape.data(), owner, nullptr,
                                dlpack_type(tensor->dtype()))
      .cast();
}

}  // namespace vkfuse::python
