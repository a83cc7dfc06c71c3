#include <algorithm>

#include "base/threads.hpp"
#include "graph/encoding.hpp"
#include "graph/geometry.hpp"
#include "reference/elements.hpp"
#include "reference/kernels.hpp"

namespace vkfuse::reference {
namespace {

int64_t floor_mod(int64_t value, int64_t period) { return (value % period + period) % period; }

// The element of an axis of `size` that stands at position `at`, which may be beyond either end.
int64_t padded_index(PadMode mode, int64_t at, int64_t size) {
  if (at >= 0 && at < size) return at;
  switch (mode) {
    case PadMode::constant: return kOutside;
    case PadMode::edge: return std::clamp<int64_t>(at, 0, size - 1);
    case PadMode::wrap: return floor_mod(at, size);
    case PadMode::reflect: break;
  }
  const int64_t period = std::max<int64_t>(2 * (size - 1), 1);
  return std::min(floor_mod(at, period), floor_mod(-at, period));
}

}  // namespace

Results reshape(const NodeView& view, const TensorType& /*result*/) { return {view.value(0)}; }

Results transpose(const NodeView& view, const TensorType& /*result*/) {
  return {permute(view.value(0), permutation_of(view))};
}

Results slice(const NodeView& view, const TensorType& /*result*/) {
  const Ints strides = strides_of(view.shape(0));
  std::vector<Ints> offsets;
  for (const SliceAxis& axis : slice_of(view)) {
    const int64_t stride = strides[offsets.size()];
    offsets.push_back(steps(axis.count, axis.step * stride, axis.start * stride));
  }
  return {take(view.value(0), std::move(offsets))};
}

Results concat(const NodeView& view, const TensorType& result) {
  const size_t axis = normalize_axis(view.node().int_attr("axis", 0), result.rank());
  const int64_t rows = count_between(result.shape, 0, axis);
  Tensor output(result);
  const std::span<std::byte> all = output.writable_bytes();
  if (all.empty()) return {output};
  const int64_t row_bytes = std::ssize(all) / rows;
  constexpr int64_t kBytesForAnOperation = 32;
  for_ranges(rows, row_bytes / kBytesForAnOperation, [&](int64_t begin, int64_t end) {
    std::byte* target = &all[begin * row_bytes];
    for (int64_t row = begin; row < end; ++row) {
      for (size_t i = 0; i < view.node().inputs.size(); ++i) {
        const std::span<const std::byte> bytes = view.value(i).bytes();
        const int64_t length = std::ssize(bytes) / rows;
        target = std::copy_n(bytes.data() + row * length, length, target);
      }
    }
  });
  return {output};
}

Results pad(const NodeView& view, const TensorType& result) {
  const Padding padding = padding_of(view);
  const Ints strides = strides_of(view.shape(0));
  std::vector<Ints> offsets(result.rank());
  for (size_t axis = 0; axis < result.rank(); ++axis) {
    const int64_t cropped = std::max<int64_t>(-padding.begin[axis], 0);
    const int64_t kept = view.shape(0)[axis] - cropped + std::min<int64_t>(padding.end[axis], 0);
    for (int64_t at = 0; at < result.shape[axis]; ++at) {
      const int64_t index = padded_index(padding.mode, at - padding.begin[axis] - cropped, kept);
      offsets[axis].push_back(index == kOutside ? kOutside : (cropped + index) * strides[axis]);
    }
  }
  return {take(view.value(0), std::move(offsets), view.known(2))};
}

Results bit_cast(const NodeView& view, const TensorType& result) {
  return {view.value(0).reinterpreted(result)};
}

Results dequantize(const NodeView& view, const TensorType& result) {
  const EncodedMatrix matrix(view);
  const Encoding& encoding = matrix.encoding;
  Tensor decoded(result);
  for_ranges(result.shape[0], encoding.columns, [&](int64_t begin, int64_t end) {
    std::vector<double> values(encoding.columns);
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t block = 0, column = 0; block < encoding.blocks(); ++block) {
        const double scale = matrix.scale(row, block);
        const int64_t zero = matrix.zero(row, block);
        for (; column < std::min(encoding.columns, (block + 1) * encoding.block); ++column)
          values[column] = static_cast<double>(matrix.code(row, column) - zero) * scale;
      }
      store(decoded, row * encoding.columns, values);
    }
  });
  return {decoded};
}

}  // namespace vkfuse::reference
