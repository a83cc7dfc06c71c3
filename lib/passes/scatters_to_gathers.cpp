// Assigning to a part of a tensor is exported as a scatter with constant indices. Turned around, each element
// knows where it comes from: where(assigned, gather(updates, source), data), which fuses like any other work.

#include "passes/constants.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

constexpr int64_t kLargestTable = int64_t{1} << 24;

// For each position along `axes`, the last tuple of indices that names it, or -1. Nothing, if an index is out
// of range: that error is the run's to report.
std::optional<Tensor> sources_of(const Tensor& indices, const Shape& axes) {
  Ints sources(element_count(axes), -1);
  for (int64_t tuple = 0, next = 0; next < indices.count(); ++tuple) {
    int64_t position = 0;
    for (const int64_t size : axes) {
      const int64_t index = indices.get_int(next++);
      if (index < -size || index >= size) return std::nullopt;
      position = position * size + (index < 0 ? index + size : index);
    }
    sources[position] = tuple;
  }
  return Tensor::from_ints({DType::int32, axes}, sources);
}

void scatter_to_gather(Editor& editor, const Node& node) {
  const Tensor* indices = node.op == "scatter_nd" ? editor.constant(node.inputs[1]) : nullptr;
  if (!indices || editor.type(node.inputs[2]).count() == 0 || choice_of(node, "reduction") != "none") return;
  Shape shape = editor.shape(node.inputs[0]);
  Shape indexed(shape.begin(), shape.begin() + indices->shape().back());
  const int64_t tuples = indices->count() / std::ssize(indexed);
  if (std::max(element_count(indexed), tuples) > kLargestTable) return;
  const std::optional<Tensor> sources = sources_of(*indices, indexed);
  if (!sources) return;

  shape.erase(shape.begin() + 1, shape.begin() + std::ssize(indexed));
  shape[0] = tuples;
  indexed.resize(editor.shape(node.inputs[0]).size(), 1);
  const Tensor zero = Tensor::scalar(DType::int32, 0);
  Builder& build = editor.build();
  const std::string assigned =
      build.constant(compute("greater_or_equal", {*sources, zero}).reshaped(indexed));
  const std::string updates = build.add(
      "gather", {build.reshape(node.inputs[2], shape), build.constant(compute("max", {*sources, zero}))});
  editor.replace(node, build.add("where", {assigned, updates, node.inputs[0]}), "became a gather");
}

}  // namespace

void scatters_to_gathers(Editor& editor) { editor.sweep(scatter_to_gather); }

}  // namespace vkfuse::passes
