#include "codegen/taps.hpp"

#include <fmt/format.h>

namespace vkfuse {

Convolution::Convolution(const Node& conv, const Graph& graph)
    : node(&conv),
      window(window_of(NodeView(conv, graph))),
      transposed(conv.op == "conv_transpose"),
      images(graph.shape_of(conv.inputs[0])[0]),
      taps(element_count(window.kernel)) {
  const int64_t channels = graph.shape_of(conv.inputs[0])[1];
  if (!conv.has_input(1)) window.groups = channels;
  group_inputs = channels / window.groups;
  group_outputs = graph.shape_of(conv.outputs[0])[1] / window.groups;
}

bool Convolution::can_repeat_edges() const {
  for (size_t axis = 0; axis < window.input.size(); ++axis) {
    const int64_t last_start = (window.output[axis] - 1) * window.stride[axis] - window.pad_begin[axis];
    if (window.dilation[axis] > 1 || window.pad_begin[axis] >= window.kernel[axis] ||
        last_start >= window.input[axis])
      return false;
  }
  return node->op == "max_pool";
}

Element Convolution::input(const Index& image, const Index& channel, const Position& output,
                           const Index& tap) const {
  return input(image, channel, output, unflatten(tap, window.kernel));
}

Element Convolution::input(const Index& image, const Index& channel, const Position& output,
                           const Position& tap) const {
  Element element{node->inputs[0], {image, channel}};
  for (size_t axis = 0; axis < output.size(); ++axis) {
    const int64_t stride = window.stride[axis];
    const Index reach = tap[axis] * window.dilation[axis] - window.pad_begin[axis];
    if (transposed) {
      const Index spread = output[axis] - reach;
      element.position.push_back(spread / stride);
      element.guards.push_back({spread, (window.input[axis] - 1) * stride + 1});
      element.guards.push_back({spread % stride, 1});
      continue;
    }
    element.position.push_back(output[axis] * stride + reach);
    const int64_t last =
        (window.output[axis] - 1) * stride + (window.kernel[axis] - 1) * window.dilation[axis];
    if (window.pad_begin[axis] > 0 || last - window.pad_begin[axis] >= window.input[axis]) {
      element.guards.push_back({element.position.back(), window.input[axis]});
    }
  }
  return element;
}

Element Convolution::weight(const Index& group, const Index& output_channel, const Index& input_channel,
                            const Index& tap) const {
  return weight(group, output_channel, input_channel, unflatten(tap, window.kernel));
}

Element Convolution::weight(const Index& group, const Index& output_channel, const Index& input_channel,
                            const Position& tap) const {
  Position position = transposed ? Position{group * group_inputs + input_channel, output_channel}
                                 : Position{group * group_outputs + output_channel, input_channel};
  position.insert(position.end(), tap.begin(), tap.end());
  return {node->inputs[1], position};
}

Element Convolution::padded_input(const Index& image, const Index& channel, const Index& y,
                                  const Index& x) const {
  const Index input_y = y - window.pad_begin[0];
  const Index input_x = x - window.pad_begin[1];
  return {node->inputs[0],
          {image, channel, input_y, input_x},
          {{input_y, window.input[0]}, {input_x, window.input[1]}}};
}

void Convolution::define_window(Program& program) const {
  program.define({{"HEIGHT", window.output[0]},
                  {"WIDTH", window.output[1]},
                  {"KERNEL_Y", window.kernel[0]},
                  {"KERNEL_X", window.kernel[1]},
                  {"STRIDE_Y", window.stride[0]},
                  {"STRIDE_X", window.stride[1]},
                  {"DILATION_Y", window.dilation[0]},
                  {"DILATION_X", window.dilation[1]}});
}

Site Convolution::site(Variables variables, const Position& position) const {
  Site site{std::move(variables), position, 1, node->outputs[0]};
  if (node->has_input(2)) site.bias = Element{node->inputs[2], {position[1]}};
  return site;
}

std::string read_depthwise(Function& function, const Node& node, const Position& position) {
  const Convolution conv(node, function.graph());
  const Index& channel = position[1];
  const Position pixel(position.begin() + 2, position.end());
  std::string sum = function.let("vec4", "depthwise",
                                 node.has_input(2) ? function.read(node.inputs[2], {channel}) : "vec4(0.0)");
  for (int64_t tap = 0; tap < conv.taps; ++tap) {
    const std::string x = function.read(conv.input(position[0], channel, pixel, Index(tap)), "vec4(0.0)");
    const std::string weight = function.read(conv.weight(channel, 0, 0, Index(tap)), "");
    function.line(fmt::format("{0} = fma({1}, {2}, {0});", sum, x, weight));
  }
  return sum;
}

}  // namespace vkfuse
