#include "kernels/taps.hpp"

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

Element Convolution::input(const Index& image, const Index& channel, const Position& output,
                           const Index& tap) const {
  Element element{node->inputs[0], {image, channel}};
  const Position offsets = unflatten(tap, window.kernel);
  for (size_t axis = 0; axis < output.size(); ++axis) {
    const int64_t stride = window.stride[axis];
    const Index reach = offsets[axis] * window.dilation[axis] - window.pad_begin[axis];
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
  Position position = transposed ? Position{group * group_inputs + input_channel, output_channel}
                                 : Position{group * group_outputs + output_channel, input_channel};
  for (const Index& offset : unflatten(tap, window.kernel)) position.push_back(offset);
  return {node->inputs[1], position};
}

Site Convolution::site(Variables variables, const Position& position) const {
  Site site{std::move(variables), position, 1, node->outputs[0]};
  if (node->has_input(2)) site.bias = Element{node->inputs[2], {position[1]}};
  return site;
}

}  // namespace vkfuse
