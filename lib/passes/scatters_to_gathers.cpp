// Assigning to a part of a tensor is exported as a scatter. Turned around, each element
// knows where it comes from: where(assigned, gather(updates, source), data), which fuses like any other work.

#include "graph/ops/support.hpp"
#include "passes/constants.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

constexpr int64_t kLargestTable = int64_t{1} << 24;

// The flat place that each tuple names. The gathers check the indices, and count negative ones from the end.
std::string places_of(Builder& build, const std::string& indices, const Shape& axes) {
  const int64_t tuples = build.type(indices).count() / std::ssize(axes);
  const std::string rows = build.reshape(indices, {tuples, std::ssize(axes)});
  const Ints strides = strides_of(axes);
  Names terms;
  for (int64_t axis = 0; axis < std::ssize(axes); ++axis) {
    const Tensor step = Tensor::scalar(DType::int32, static_cast<double>(strides[axis]));
    const std::string starts = progression(build, Tensor::scalar(DType::int32, 0), step, axes[axis]);
    terms.push_back(
        build.add("gather", {starts, build.reshape(build.slice(rows, 1, axis, axis + 1), {tuples})}));
  }
  return build.add("sum", terms);
}

void scatter_to_gather(Editor& editor, const Node& node) {
  if (node.op != "scatter_nd" || editor.type(node.inputs[2]).count() == 0 ||
      choice_of(node, "reduction") != "none")
    return;
  const Shape& shape = editor.shape(node.inputs[0]);
  const auto depth = static_cast<size_t>(editor.shape(node.inputs[1]).back());
  Shape indexed = part(shape, 0, depth);
  const int64_t tuples = editor.type(node.inputs[1]).count() / std::ssize(indexed);
  if (std::max(element_count(indexed), tuples) > kLargestTable) return;

  Builder& build = editor.build();
  const std::string writers =
      build.reshape(build.add("last_writer", {places_of(build, node.inputs[1], indexed)},
                              {{"size", element_count(indexed)}}),
                    indexed);
  const std::string held =
      build.add("clamp", {writers}, {{"min", 0.0}, {"max", static_cast<double>(tuples - 1)}});
  const std::string updates =
      build.add("gather", {build.reshape(node.inputs[2], joined({tuples}, part(shape, depth))), held});
  indexed.resize(shape.size(), 1);
  const std::string assigned = with_scalar(build, "greater_or_equal", build.reshape(writers, indexed), 0);
  editor.replace(node, build.add("where", {assigned, updates, node.inputs[0]}), "became a gather");
}

}  // namespace

void scatters_to_gathers(Editor& editor) { editor.sweep(scatter_to_gather); }

}  // namespace vkfuse::passes
