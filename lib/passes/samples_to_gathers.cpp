// A nearest grid_sample is a gather, and a linear one, as deformable attention uses, is a blend of gathers.
// Neither needs a kernel of its own.

#include <cmath>
#include <numeric>

#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

// Zeros around the input, wide enough for both neighbours of a point outside. No tap then needs a test.
constexpr int64_t kBorder = 2;

// The grid in pixels of the input, held within the border. `sizes` are in the grid's order, the last axis
// first. Each step is the reference's, so that both round a coordinate near a tie the same way.
std::string pixel_positions(Builder& build, const Node& node, const Shape& sizes) {
  build.keep_fp32();
  // The op between a value and `per_pixel` times each axis's size plus `more`.
  const auto apply = [&](std::string_view op, const std::string& value, double per_pixel, double more,
                         double least = -HUGE_VAL) {
    std::vector<double> numbers;
    for (const int64_t size : sizes)
      numbers.push_back(std::max(per_pixel * static_cast<double>(size) + more, least));
    return build.add(
        op, {value, build.constant(Tensor::from_doubles({DType::float32, {std::ssize(sizes)}}, numbers))});
  };
  const bool corners = node.int_attr("align_corners", 0) != 0;
  const std::string padding = choice_of(node, "padding_mode");
  std::string at =
      apply("mul", apply("add", build.cast(node.inputs[1], DType::float32), 0, 1), 0.5, corners ? -0.5 : 0);
  if (padding == "reflection") {
    const auto periodic = [&](std::string_view op, const std::string& value) {
      return apply(op, value, 2, corners ? -2 : 0, 1);
    };
    const std::string turn = periodic("mod", build.add("abs", {at}));
    at = build.add("min", {turn, build.add("neg", {periodic("sub", turn)})});
  }
  if (!corners) at = apply("add", at, 0, -0.5);
  const bool zeros = padding == "zeros";
  const std::string held = apply("max", apply("min", at, 1, zeros ? 0 : -1), 0, zeros ? -kBorder : 0);
  return build.add("where", {build.add("is_nan", {at}), build.scalar_like(at, -kBorder), held});
}

// Interpolates `pixels` along `axis` and the spatial axes after it.
std::string blend(Builder& build, const std::string& pixels, size_t axis, const std::string& corners,
                  const Names& fractions) {
  if (axis > fractions.size()) return build.add("gather_nd", {pixels, corners}, {{"batch_dims", int64_t{1}}});
  const int64_t size = build.shape(pixels)[axis];
  const std::string near = blend(build, build.slice(pixels, axis, 0, size - 1), axis + 1, corners, fractions);
  const std::string far = blend(build, build.slice(pixels, axis, 1, size), axis + 1, corners, fractions);
  const std::string& share = fractions[axis - 1];
  const std::string rest = build.add("sub", {build.scalar_like(share, 1), share});
  return build.add("add", {build.add("mul", {near, rest}), build.add("mul", {far, share})});
}

void sample_to_gathers(Editor& editor, const Node& node) {
  if (node.op != "grid_sample") return;
  const TensorType type = editor.type(node.inputs[0]);
  const size_t axes = type.rank() - 2;
  const std::string mode = choice_of(node, "mode");
  if (mode == "cubic" || axes > 3 || type.dtype == DType::float64 ||
      editor.type(node.inputs[1]).dtype == DType::float64 || editor.type(node.outputs[0]).count() == 0) {
    return editor.refuse(node, "not made gathers: only nearest and linear sampling without float64 are");
  }
  Builder& build = editor.build();
  const std::string at = pixel_positions(build, node, Shape(type.shape.rbegin(), type.shape.rend() - 2));
  const std::string whole = build.add(mode == "nearest" ? "round" : "floor", {at});
  const std::string corners =
      build.cast(build.add("add", {whole, build.scalar_like(at, kBorder)}), DType::int32);
  const std::string fraction = mode == "nearest" ? "" : build.cast(build.add("sub", {at, whole}), type.dtype);

  build.derive_from(node);
  Names fractions;
  for (int64_t i = 0; !fraction.empty() && i < static_cast<int64_t>(axes); ++i)
    fractions.push_back(build.slice(fraction, axes + 1, i, i + 1));
  Ints order(type.rank());  // the batch, then the other axes backwards
  std::iota(order.rbegin(), order.rend() - 1, 1);
  Ints border(2 * type.rank(), kBorder);
  border[0] = border[axes + 1] = border[axes + 2] = border.back() = 0;
  const std::string pixels = build.add("pad", {build.transpose(node.inputs[0], order), build.list(border)});
  std::iota(order.begin() + 1, order.end(), 0);
  order[1] = std::ssize(order) - 1;
  editor.replace(node, build.transpose(blend(build, pixels, 1, corners, fractions), order), "became gathers");
}

}  // namespace

void samples_to_gathers(Editor& editor) { editor.sweep(sample_to_gathers); }

}  // namespace vkfuse::passes
