// The rules of ops that treat the items along some axes apart, whatever else they do.

#include "base/text.hpp"
#include "graph/ops/support.hpp"
#include "graph/recurrence.hpp"
#include "sizes/tracer.hpp"

namespace vkfuse::sizes {
namespace {

bool trace_quantization(Tracer& tracer, const Node& node) {
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    if (!node.has_input(i) || product(tracer.dims(node.inputs[i])) == 1) continue;
    if (node.int_attr("block_size", 0) != 0) return false;
    const Sizes dims = tracer.dims(node.inputs[0]);
    tracer.pin({dims[normalize_axis(node.int_attr("axis", 1), dims.size())]});
    tracer.pin(tracer.dims(node.inputs[i]));
  }
  tracer.emit(node, Sizes(tracer.dims(node.inputs[0])));
  return true;
}

// The steps beyond the live ones must not count, or a reverse recurrence would begin with them.
bool trace_recurrence(Tracer& tracer, Node node) {
  Sizes dims = tracer.dims(node.inputs[kGateInputs]);
  const Sizes first = tracer.dims(node.inputs[kFirstState]);
  const Sizes counts = tracer.dims(node.inputs[kStepCounts]);
  if (dims.size() != 4 || first.size() != 3 || counts.size() != 1) return false;
  tracer.require_equal(dims[1], first[0]);
  tracer.require_equal(dims[1], counts[0]);
  tracer.pin({dims[2], dims[3], first[1], first[2]});
  const std::string steps = tracer.add("copy", {tracer.list({dims[0]})}, {1}, {{"dtype", "int32"}});
  node.inputs[kStepCounts] = tracer.add("min", {node.inputs[kStepCounts], steps}, counts);
  dims[2] = first[1];
  tracer.emit(node, dims);
  return true;
}

// The result at the capacity, with the live sizes of the first `kept` axes of `dims`.
void emit_items(Tracer& tracer, const Node& node, const Sizes& dims, size_t kept) {
  const Shape shape = output_types(tracer.view(node))[0].shape;
  Sizes result(shape.begin(), shape.end());
  std::copy_n(dims.begin(), kept, result.begin());
  tracer.emit(node, result);
}

bool trace_regions(Tracer& tracer, Node node) {
  const Sizes boxes = tracer.dims(node.inputs[1]);
  if (boxes.size() != 2 || tracer.dims(node.inputs[2]).size() != 1) return false;
  tracer.pin(tracer.dims(node.inputs[0]));
  tracer.require_equal(boxes[0], tracer.dims(node.inputs[2])[0]);
  for (const size_t input : {1, 2}) node.inputs[input] = tracer.masked(node.inputs[input], {0}, 0);
  emit_items(tracer, node, boxes, 1);
  return true;
}

bool trace_dft(Tracer& tracer, const Node& node) {
  const Sizes dims = tracer.dims(node.inputs[0]);
  const size_t axis = normalize_axis(static_ints(tracer.view(node), 2, {-2}).at(0), dims.size());
  tracer.pin({dims.begin() + static_cast<ptrdiff_t>(axis), dims.end()});
  emit_items(tracer, node, dims, axis);
  return true;
}

}  // namespace

bool trace_item(Tracer& tracer, const Node& node) {
  if (is_among(node.op, {"quantize_linear", "dequantize_linear"})) return trace_quantization(tracer, node);
  if (node.op == "recurrence") return trace_recurrence(tracer, node);
  if (node.op == "roi_align") return trace_regions(tracer, node);
  return node.op == "dft" && trace_dft(tracer, node);
}

}  // namespace vkfuse::sizes
