// gather(table, ids) = transpose(gather(weights, ids, axis=1)), where a product's weights are the table's
// transpose.
//
// A language model's embedding is often its last layer too, and the largest thing in it. It is then held
// once.

#include <atomic>
#include <cstring>
#include <numeric>
#include <set>

#include "base/threads.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

constexpr int64_t kLeastTiedElements = 1 << 16;

template <size_t kBytes>
bool mirrors(const std::byte* table, const std::byte* weights, int64_t rows, int64_t width) {
  // In bands, which stay in the cache.
  constexpr int64_t kBand = 32;
  std::atomic<bool> is_so = true;
  for_ranges(ceil_div(rows, kBand), kBand * width, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * kBand; first < end * kBand && is_so; first += kBand) {
      for (int64_t column = 0; column < width; ++column) {
        bool differs = false;
        for (int64_t row = first; row < std::min(rows, first + kBand); ++row)
          differs |= std::memcmp(table + (row * width + column) * kBytes,
                                 weights + (column * rows + row) * kBytes, kBytes) != 0;
        if (differs) is_so = false;
      }
    }
  });
  return is_so;
}

bool is_transpose(const Tensor& table, const Tensor& weights) {
  const int64_t rows = table.shape()[0];
  const int64_t width = table.shape()[1];
  const size_t size = size_of(table.dtype());
  const auto compare = size == 2 ? mirrors<2> : size == 4 ? mirrors<4> : mirrors<8>;
  return weights.type() == TensorType{table.dtype(), {width, rows}} &&
         compare(table.bytes().data(), weights.bytes().data(), rows, width);
}

void tie_table(Editor& editor, const Node& node, const std::set<std::string>& weights) {
  const Tensor* table = node.op == "gather" ? editor.constant(node.inputs[0]) : nullptr;
  if (!table || table->type().rank() != 2 || !is_float(table->dtype()) ||
      table->count() < kLeastTiedElements || normalize_axis(node.int_attr("axis", 0), 2) != 0)
    return;
  for (const std::string& name : weights) {
    if (!is_transpose(*table, *editor.constant(name))) continue;
    Ints order(editor.shape(node.outputs[0]).size());
    std::iota(order.begin(), order.end(), 1);
    order.back() = 0;
    Builder& build = editor.build();
    const std::string rows =
        build.transpose(build.add("gather", {name, node.inputs[1]}, {{"axis", 1}}), order);
    return editor.replace(node, rows, "reads the weights of the product that is tied to it");
  }
}

}  // namespace

void tie_tables(Editor& editor) {
  std::set<std::string> weights;
  editor.sweep([&](Editor&, const Node& node) {
    if (node.op == "mat_mul" && editor.constant(node.inputs[1])) weights.insert(node.inputs[1]);
  });
  editor.sweep([&](Editor&, const Node& node) { tie_table(editor, node, weights); });
}

}  // namespace vkfuse::passes
