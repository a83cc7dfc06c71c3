#include "reference/elements.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace vkfuse::reference {
namespace {

// The size is a template argument so that each copy is one move.
template <size_t kSize>
void take_row(const std::byte* source, int64_t base, const Ints& offsets, const std::byte* fill,
              std::byte* row) {
  for (const int64_t offset : offsets) {
    std::memcpy(row, base + offset < 0 ? fill : source + (base + offset) * kSize, kSize);
    row += kSize;
  }
}

auto row_taker(size_t size) {
  if (size == 1) return take_row<1>;
  if (size == 2) return take_row<2>;
  return size == 4 ? take_row<4> : take_row<8>;
}

}  // namespace

void load(const Tensor& tensor, int64_t first, std::span<double> values, int64_t stride) {
  const int64_t count = std::ssize(values);
  if (tensor.dtype() == DType::float32 && stride == 1) {
    std::copy_n(tensor.values<float>().data() + first, count, values.begin());
  } else if (tensor.dtype() == DType::float32) {
    const float* source = tensor.values<float>().data();
    for (int64_t i = 0; i < count; ++i) values[i] = source[first + i * stride];
  } else {
    for (int64_t i = 0; i < count; ++i) values[i] = tensor.get_double(first + i * stride);
  }
}

void load(const Tensor& tensor, int64_t first, std::span<int64_t> values, int64_t stride) {
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = tensor.get_int(first + i * stride);
}

void load_at(const Tensor& tensor, int64_t first, std::span<const int64_t> offsets,
             std::span<double> values) {
  const auto load_with = [&](const auto& element) {
    for (size_t i = 0; i < values.size(); ++i) values[i] = offsets[i] < 0 ? 0 : element(first + offsets[i]);
  };
  if (tensor.dtype() == DType::float32) {
    load_with([source = tensor.values<float>()](int64_t at) { return source[at]; });
  } else {
    load_with([&](int64_t at) { return tensor.get_double(at); });
  }
}

void store(Tensor& tensor, int64_t first, std::span<const double> values) {
  if (tensor.dtype() == DType::float32) {
    float* target = tensor.writable_values<float>().data() + first;
    for (const double value : values) *target++ = static_cast<float>(value);
  } else {
    for (const double value : values) tensor.set_double(first++, value);
  }
}

void store(Tensor& tensor, int64_t first, std::span<const int64_t> values) {
  for (const int64_t value : values) tensor.set_int(first++, value);
}

Tensor take(const Tensor& source, std::vector<Ints> offsets, const Tensor* fill) {
  Shape shape;
  for (const Ints& axis : offsets) shape.push_back(std::ssize(axis));
  Tensor result({source.dtype(), shape});
  if (result.count() == 0) return result;
  // Trailing axes of one element would make every row that short.
  int64_t start = 0;
  for (; !offsets.empty() && offsets.back().size() == 1; offsets.pop_back()) start += offsets.back()[0];
  const Ints columns = offsets.empty() ? Ints{0} : std::move(offsets.back());
  if (!offsets.empty()) offsets.pop_back();

  const Tensor filler = fill ? *fill : Tensor::scalar(source.dtype(), 0);
  const size_t size = size_of(source.dtype());
  const auto take_one_row = row_taker(size);
  std::byte* target = result.writable_bytes().data();
  for_ranges(result.count() / std::ssize(columns), std::ssize(columns), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      int64_t base = start;
      int64_t rest = row;
      for (auto axis = offsets.rbegin(); axis != offsets.rend(); ++axis) {
        base += (*axis)[rest % std::ssize(*axis)];
        rest /= std::ssize(*axis);
      }
      take_one_row(source.bytes().data(), base, columns, filler.bytes().data(),
                   target + row * columns.size() * size);
    }
  });
  return result;
}

Ints steps(int64_t count, int64_t step, int64_t first) {
  Ints values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = first + i * step;
  return values;
}

std::vector<Ints> plain_offsets(const Shape& shape) {
  const Ints strides = strides_of(shape);
  std::vector<Ints> offsets;
  for (size_t axis = 0; axis < shape.size(); ++axis) offsets.push_back(steps(shape[axis], strides[axis]));
  return offsets;
}

Tensor broadcast_to(const Tensor& tensor, const Shape& shape) {
  if (tensor.count() == element_count(shape)) return tensor.reshaped(shape);
  Shape aligned = tensor.shape();
  aligned.insert(aligned.begin(), shape.size() - aligned.size(), 1);
  std::vector<Ints> offsets = plain_offsets(aligned);
  for (size_t axis = 0; axis < shape.size(); ++axis) offsets[axis].resize(shape[axis]);
  return take(tensor, std::move(offsets));
}

Tensor permute(const Tensor& tensor, const std::vector<size_t>& permutation) {
  if (std::is_sorted(permutation.begin(), permutation.end())) return tensor;
  std::vector<Ints> plain = plain_offsets(tensor.shape());
  std::vector<Ints> offsets;
  offsets.reserve(permutation.size());
  for (const size_t axis : permutation) offsets.push_back(std::move(plain[axis]));
  return take(tensor, std::move(offsets));
}

int64_t count_between(const Shape& shape, size_t begin, size_t end) {
  int64_t count = 1;
  for (size_t axis = begin; axis < std::min(end, shape.size()); ++axis) count *= shape[axis];
  return count;
}

void softmax_in_place(std::span<double> row, bool logarithm) {
  const double most = std::accumulate(row.begin(), row.end(), -kInfinity, Combine<double>(larger));
  double total = 0;
  for (double& value : row) {
    const double weight = std::exp(value - most);
    total += weight;
    value = logarithm ? value - most : weight;
  }
  const double log_total = std::log(total);
  for (double& value : row) value = logarithm ? value - log_total : value / total;
}

}  // namespace vkfuse::reference
