#pragma once

#include <cmath>
#include <random>

#include "passes/pipeline.hpp"
#include "reference/reference.hpp"

namespace vkfuse {

// Builds a graph in a few words, with seeded weights that keep the values near 1.
class Net {
 public:
  std::string input(const Shape& shape, DType dtype = DType::float32) {
    graph_.inputs.push_back({fresh(), dtype, {shape.begin(), shape.end()}});
    return graph_.inputs.back().name;
  }

  // An input as kernels leave their results: blocked along `axis`, and halves under fp16.
  std::string stored(const Shape& shape, size_t axis = 1) {
    if (axis == 1)
      return op("max_pool", {input(shape)},
                {{"kernel_shape", kernel_along_width(shape)}, {"pads", pads_along_width(shape)}});
    return op("layer_normalization", {input(shape), weight({shape.back()}, 1)});
  }

  std::string constant(const Tensor& tensor) {
    return graph_.constants.emplace(fresh(), tensor).first->first;
  }

  std::string weight(const Shape& shape, double fan_in = 1) {
    std::vector<double> values(element_count(shape));
    for (double& value : values)
      value = (static_cast<double>(random_() % 2001) / 1000 - 1) * std::sqrt(3 / fan_in);
    return constant(Tensor::from_doubles({DType::float32, shape}, values));
  }

  std::string op(const std::string& op, const Names& inputs, const Attrs& attrs = {}) {
    graph_.nodes.push_back({op, inputs, {fresh()}, attrs});
    return graph_.nodes.back().outputs[0];
  }

  // Padded to keep the size at stride 1.
  std::string conv(const std::string& x, int64_t outputs, int64_t kernel = 1, int64_t stride = 1,
                   int64_t groups = 1, int64_t dilation = 1) {
    const int64_t inputs = shape_of(x)[1] / groups;
    const int64_t pad = kernel / 2 * dilation;
    return op("conv2d",
              {x, weight({outputs, inputs, kernel, kernel}, static_cast<double>(inputs * kernel * kernel)),
               weight({outputs}, 9)},
              {{"stride", Ints{stride, stride}},
               {"padding", Ints{pad, pad}},
               {"dilation", Ints{dilation, dilation}},
               {"groups", groups}});
  }

  std::string depthwise(const std::string& x, int64_t kernel = 3, int64_t stride = 1, int64_t dilation = 1) {
    const int64_t channels = shape_of(x)[1];
    return conv(x, channels, kernel, stride, channels, dilation);
  }

  std::string linear(const std::string& x, int64_t outputs) {
    const int64_t inputs = shape_of(x).back();
    return op("add", {op("mat_mul", {x, weight({inputs, outputs}, static_cast<double>(inputs))}),
                      weight({outputs}, 9)});
  }

  std::string mean(const std::string& x, const Ints& axes = {2, 3}) {
    return op("reduce_mean", {x, constant(Tensor::list(axes))});
  }
  std::string reshape(const std::string& x, const Shape& shape) {
    return op("reshape", {x, constant(Tensor::list(shape))});
  }

  Graph optimized(const Names& outputs) const {
    Graph graph = typed(outputs);
    optimize(graph);
    return graph;
  }

 private:
  static Ints kernel_along_width(const Shape& shape) {
    Ints kernel(shape.size() - 2, 1);
    kernel.back() = 2;
    return kernel;
  }
  static Ints pads_along_width(const Shape& shape) {
    Ints pads(2 * (shape.size() - 2), 0);
    pads.back() = 1;
    return pads;
  }

  std::string fresh() { return "v" + std::to_string(values_++); }
  Shape shape_of(const std::string& value) const { return typed({value}).shape_of(value); }

  Graph typed(const Names& outputs) const {
    Graph graph = graph_;
    graph.outputs = outputs;
    infer_types(graph);
    return graph;
  }

  Graph graph_;
  int values_ = 0;
  std::minstd_rand random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): tests repeat
};

}  // namespace vkfuse
