// A group norm of a large picture takes its moments for each channel first. A picture lies in blocks of
// channels, which a kernel that walks along one group would read many times over.

#include "graph/geometry.hpp"
#include "passes/passes.hpp"

namespace vkfuse::passes {
namespace {

// Of elements. Below it, one dispatch is quicker than these eight.
constexpr int64_t kLeastSplitNorm = 1 << 20;

void split_norm(Editor& editor, const Node& node) {
  const Node* grouping =
      node.op == "layer_normalization" ? editor.producer(node.inputs[0], "reshape") : nullptr;
  if (!grouping || node.has_input(1) || node.has_input(2)) return;
  const std::string x = grouping->inputs[0];
  const Shape picture = editor.shape(x);
  const Shape rows = editor.shape(node.inputs[0]);
  if (picture.size() < 3 || rows.size() != 3 || rows[0] != picture[0] || rows[1] >= picture[1] ||
      element_count(rows) < kLeastSplitNorm || picture[1] % rows[1] != 0 ||
      reduced_axes(editor.view(node)) != std::vector<size_t>{2} || editor.type(x).dtype != DType::float32)
    return;

  Builder& build = editor.build();
  const Shape grouped{rows[0], rows[1], picture[1] / rows[1]};
  const Shape channels = joined(part(picture, 0, 2), Shape(picture.size() - 2, 1));
  const auto mean = [&](const std::string& value, const Ints& axes) {
    return build.add("reduce_mean", {value, build.list(axes)});
  };
  const auto squared_from = [&](const std::string& value, const std::string& centre) {
    const std::string distance = build.add("sub", {value, centre});
    return build.add("mul", {distance, distance});
  };
  const auto for_channels = [&](const std::string& value) {
    return build.reshape(build.add("copy", {value}, {{"shape", grouped}}), channels);
  };

  const Ints plane = count_up(2, picture.size());
  const std::string own_means = mean(x, plane);
  const std::string own_variances = build.reshape(mean(squared_from(x, own_means), plane), grouped);
  const std::string means = build.reshape(own_means, grouped);
  const std::string centre = mean(means, {2});
  const std::string variance = mean(build.add("add", {own_variances, squared_from(means, centre)}), {2});
  const std::string deviation = build.add(
      "sqrt",
      {build.add("add", {variance, build.scalar_like(x, node.float_attr("epsilon", kDefaultEpsilon))})});
  const std::string normalized =
      build.add("div", {build.add("sub", {x, for_channels(centre)}), for_channels(deviation)});
  editor.replace(node, build.reshape(normalized, rows), "takes its moments by channel");
}

}  // namespace

void split_group_norms(Editor& editor) { editor.sweep(split_norm); }

}  // namespace vkfuse::passes
