#include "executable/index_check.hpp"

#include "base/error.hpp"

namespace vkfuse {
namespace {

template <typename Integer>
void check_tuples(const IndexCheck& check, std::span<const Integer> indices) {
  for (size_t axis = 0; axis < check.sizes.size(); ++axis) {
    const int64_t size = check.sizes[axis];
    for (size_t i = axis; i < indices.size(); i += check.sizes.size()) {
      if (indices[i] >= -size && indices[i] < size) continue;
      invalid("'{}' holds the index {}, but {} picks from {} elements", check.value, indices[i], check.reader,
              size);
    }
  }
}

}  // namespace

void IndexCheck::run(const Tensor& indices) const {
  if (indices.dtype() == DType::int64) return check_tuples(*this, indices.values<int64_t>());
  check_tuples(*this, indices.values<int32_t>());
}

}  // namespace vkfuse
