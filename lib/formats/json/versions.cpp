#include "formats/json/versions.hpp"

#include <algorithm>

namespace vkfuse {
namespace {

// Each between spaces.
constexpr std::string_view kFirstOps =
    " "
    "abs acos acosh add and arg_max arg_min asin asinh atan atanh attention average_pool "
    "batch_normalization cast_like ceil celu clamp clip concat constant_of_shape conv conv2d "
    "conv_transpose copy cos cosh cum_sum depth_to_space div dropout einsum elu equal erf exp expand "
    "expm1 eye_like flatten floor gather gather_elements gather_nd gelu gemm global_average_pool "
    "global_lp_pool global_max_pool greater greater_or_equal grid_sample group_normalization hardmax "
    "hardsigmoid hardswish hardtanh identity instance_normalization is_inf is_nan layer_normalization "
    "leaky_relu less less_or_equal log log1p log_softmax lp_normalization lp_pool lrn mat_mul max "
    "max_pool mean mean_variance_normalization min mish mod mul neg not one_hot or pad pow prelu range "
    "reciprocal reduce_l1 reduce_l2 reduce_log_sum reduce_log_sum_exp reduce_max reduce_mean reduce_min "
    "reduce_prod reduce_sum reduce_sum_square relu reshape resize rms_normalization rotary_embedding "
    "round scatter_elements scatter_nd selu shape shrink sigmoid sign sin sinh size slice softmax "
    "softplus softsign space_to_depth split sqrt squeeze sub sum swish tan tanh thresholded_relu tile "
    "top_k transpose trilu unsqueeze where xor ";

bool is_first_type(DType dtype) { return dtype <= DType::boolean; }

bool is_first_form(const Node* node) {
  if (node->op == "attention" && (node->has_attr("zero_rows") || node->inputs.size() > 7)) return false;
  return kFirstOps.find(" " + node->op + " ") != std::string_view::npos &&
         is_first_type(parse_dtype(node->string_attr("dtype", "bool")));
}

}  // namespace

int64_t least_version(const Graph& graph) {
  const bool is_first =
      std::ranges::all_of(flattened(graph.nodes), is_first_form) &&
      std::ranges::all_of(graph.inputs,
                          [](const Input& input) { return input.has_rank && is_first_type(input.dtype); }) &&
      std::ranges::all_of(graph.constants,
                          [](const auto& constant) { return is_first_type(constant.second.dtype()); });
  return is_first ? 1 : 2;
}

}  // namespace vkfuse
