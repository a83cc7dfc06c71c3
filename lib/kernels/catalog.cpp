#include "kernels/catalog.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "codegen/expression.hpp"
#include "codegen/views.hpp"
#include "graph/geometry.hpp"
#include "kernels/families.hpp"
#include "kernels/merged/merges.hpp"

namespace vkfuse {
namespace {

// Indices are 32 bits wide, and must be able to pass the end.
constexpr int64_t kMostElements = int64_t{1} << 30;

using Family = void (*)(const Task&, const Node&, Candidates&);

void add_convolution(const Task& task, const Node& anchor, Candidates& candidates) {
  add_gemm(task, anchor, candidates);
  if (anchor.op == "conv2d") add_depthwise(task, anchor, candidates);
  if (candidates.empty()) add_window(task, anchor, candidates);
  add_plane(task, candidates);
}

struct AnchorKernel {
  Family add;
  bool integers = false;
};

const AnchorKernel* anchor_kernel(std::string_view op) {
  static const std::map<std::string_view, AnchorKernel> kernels{{"conv2d", {add_convolution}},
                                                                {"conv", {add_convolution}},
                                                                {"conv_transpose", {add_convolution}},
                                                                {"mat_mul", {add_gemm}},
                                                                {"max_pool", {add_window}},
                                                                {"average_pool", {add_window}},
                                                                {"reduce_sum", {add_reduce, true}},
                                                                {"reduce_prod", {add_reduce, true}},
                                                                {"reduce_max", {add_reduce, true}},
                                                                {"reduce_min", {add_reduce, true}},
                                                                {"reduce_mean", {add_reduce}},
                                                                {"arg_max", {add_reduce}},
                                                                {"arg_min", {add_reduce}},
                                                                {"arg_top_k", {add_rank, true}},
                                                                {"cum_sum", {add_scan, true}},
                                                                {"cum_prod", {add_scan, true}},
                                                                {"log_cum_sum_exp", {add_scan}},
                                                                {"recurrence", {add_recurrence}},
                                                                {"roi_pool", {add_roi_pool}},
                                                                {"last_writer", {add_last_writer, true}},
                                                                {"softmax", {add_normalize}},
                                                                {"log_softmax", {add_normalize}},
                                                                {"layer_normalization", {add_normalize}},
                                                                {"rms_normalization", {add_normalize}},
                                                                {"attention", {add_attention}}};
  const auto found = kernels.find(op);
  return found == kernels.end() ? nullptr : &found->second;
}

std::optional<std::string> value_refusal(const Node& node, const TensorType& type) {
  if (type.dtype == DType::float64 || type.dtype == DType::uint64)
    return fmt::format("no kernel takes {}", name_of(type.dtype));
  if (type.count() == 0 && node.op != "concat") return "no kernel takes an empty tensor";
  if (type.count() > kMostElements) return fmt::format("{} is too large for 32-bit indices", to_string(type));
  return std::nullopt;
}

bool has_kernel(std::string_view op) {
  return schema_of(op).kind != OpKind::anchor || anchor_kernel(op) != nullptr;
}

bool is_rewritten(std::string_view op) { return is_among(op, {"grid_sample", "scatter_nd"}); }

bool takes_integers(std::string_view op) {
  const AnchorKernel* kernel = anchor_kernel(op);
  return !kernel || kernel->integers;
}

}  // namespace

bool may_run_on_gpu(std::string_view op) { return has_kernel(op) || is_rewritten(op); }

std::string placement_of(std::string_view op) {
  if (is_rewritten(op)) return "gpu for the forms that a pass rewrites; else cpu";
  if (!has_kernel(op)) return "cpu";
  return takes_integers(op) || op == "max_pool" ? "gpu" : "gpu; cpu for integers";
}

std::optional<std::string> refusal(const Node& node, const Graph& graph) {
  if (!has_kernel(node.op)) return "it has no kernel";
  if (node.has_output(1) || !node.has_output(0)) return "no kernel gives its second output";
  Names values = data_inputs(node);
  values.push_back(node.outputs[0]);
  for (const std::string& value : values) {
    if (auto reason = value_refusal(node, graph.type_of(value))) return reason;
  }
  const DType dtype = graph.type_of(node.inputs[0]).dtype;
  bool takes_type = is_float(dtype) || takes_integers(node.op);
  if (schema_of(node.op).kind == OpKind::elementwise) takes_type = has_expression(node, graph);
  if (node.op == "resize" && !is_float(dtype)) {
    const std::vector<ResizeAxis> axes = resize_of(NodeView(node, graph));
    takes_type = std::none_of(axes.begin(), axes.end(), interpolates);
  }
  if (!takes_type) return fmt::format("its kernel does not take {}", name_of(dtype));
  return std::nullopt;
}

std::vector<Offer> offers_for(const Task& task) {
  Candidates candidates;
  const std::vector<const Node*> anchors = task.anchors();
  if (anchors.empty()) {
    add_elementwise(task, candidates);
  } else if (anchors.size() == 1) {
    anchor_kernel(anchors[0]->op)->add(task, *anchors[0], candidates);
  } else {
    add_plane(task, candidates);
  }
  if (anchors.size() == 2) {
    for (const auto add : {add_gemm_pair, add_product_chain, add_product_pool, add_shortcut,
                           add_depthwise_product, add_norm_product})
      add(task, *anchors[0], *anchors[1], candidates);
  }
  // A kernel that has no other family keeps these, and the plan then leaves its nodes to the CPU.
  const auto is_faulty = [&](const Offer& offer) { return task.capabilities->faulty.contains(offer.family); };
  if (anchors.size() > 1 || !std::ranges::all_of(candidates, is_faulty)) std::erase_if(candidates, is_faulty);
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const Candidate& a, const Candidate& b) { return a.cost < b.cost; });
  return candidates;
}

Kernel generate(const Task& task, const Offer& offer) {
  Program program(task);
  offer.write(program);
  return program.take();
}

}  // namespace vkfuse
