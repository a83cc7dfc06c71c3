#include "open_graph.hpp"

#include "base/error.hpp"
#include "graph/graph_text.hpp"
#include "session/binding.hpp"

namespace vkfuse::test {
namespace {

constexpr int kNodes = 7;
constexpr int64_t kMostElements = 40'000;

// A and B are values, I and J axes of A, and K, L and M small numbers. S(value, axis) is a size, as a list of
// one. Those that do not suit their values are dropped.
const Names kRecipes{
    "add(A, B)",
    "mul(sigmoid(A), B)",
    "where(less(A, 0.3), B, 1.5)",
    "exp(clip(A, -2, 2))",
    "add(A, 1)",
    "mat_mul(A, B)",
    "mat_mul(A, transpose(A, perm=[0,2,1]))",
    "gemm(A, B, transA=1)",
    "gemm(A, B, transB=1)",
    "mat_mul(softmax(mat_mul(A, transpose(B, perm=[0,2,1])), axis=-1), B)",
    ("mat_mul(softmax(where(trilu(expand(bool[1]{1}, concat(S(A,1), S(A,1), axis=0)), upper=0), mat_mul(A, "
     "transpose(A, perm=[0,2,1])), -1e9)), A)"),
    "attention(A, B, B, q_num_heads=2, kv_num_heads=2)",
    "attention(A, A, B, q_num_heads=3, kv_num_heads=3, is_causal=1)",
    "attention(A, B, B, left_window_size=K, right_window_size=L, softcap=2.0, q_num_heads=1, kv_num_heads=1)",
    "einsum(A, B, equation=bik+bjk->bij)",
    "einsum(A, B, equation=...ki+...kj)",
    "einsum(A, A, B, equation=bi...+bi...+b...->b...)",
    "top_k(A, [M], axis=I)",
    "group_normalization(A, float32[4], float32[4], num_groups=M, epsilon=0.1)",
    "softmax(A, axis=I)",
    "log_softmax(A, axis=I)",
    "reduce_sum(A, [I])",
    "reduce_mean(A, [I,J], keepdims=0)",
    "reduce_mean(A, [I])",
    "reduce_max(A, [I], keepdims=0)",
    "reduce_min(A, [I])",
    "reduce_l2(A, [I])",
    "reduce_log_sum_exp(A, [I])",
    "reduce_prod(tanh(A), [I])",
    "cum_sum(A, int64[]{I})",
    "cum_sum(A, int64[]{I}, reverse=1)",
    "layer_normalization(add(A, float32[6]), float32[6])",
    "instance_normalization(A, float32[4], float32[4], epsilon=0.1)",
    "batch_normalization(A, float32[4], float32[4], float32[4], float32[4]{1,2,3,4})",
    "transpose(A)",
    "transpose(A, perm=[0,2,1])",
    "transpose(A, perm=[0,2,3,1])",
    "flatten(A, axis=I)",
    "unsqueeze(A, [I])",
    "squeeze(A)",
    "reshape(A, [0,-1])",
    "reshape(A, [-1,2])",
    "reshape(A, [0,0,-1])",
    "reshape(A, concat(S(A,J), [-1], axis=0))",
    "reshape(flatten(A, axis=I), shape(A))",
    "reshape(A, concat(mul(S(A,0), S(A,1)), [-1,3], axis=0))",
    "concat(A, B, axis=I)",
    "concat(A, B, A, axis=I)",
    "tile(A, [1,2,1])",
    "slice(A, [K], [999999999999], [I])",
    "slice(A, [-K], [999], [I])",
    "slice(A, [0], [-K], [I], [L])",
    "slice(A, [-1], [-999], [I], [-L])",
    "slice(A, [1], [K], [I])",
    "slice(A, div(S(A,I), [2]), S(B,0), [I])",
    "slice(float32[9,6], [0], S(A,I))",
    "slice(A, [K], [-99999999999], [I], [-1])",
    "gather(A, int64[]{-1}, axis=I)",
    "gather(A, [0,1,-2], axis=I)",
    "gather(float32[2,6], ids)",
    "gather_elements(A, sub(ids, [1]), axis=I)",
    "gather_elements(A, unsqueeze(ids, [2]), axis=I)",
    "gather_nd(A, unsqueeze(ids, [2]))",
    "gather_nd(A, sub(unsqueeze(ids, [2]), [1,0]))",
    "scatter_nd(A, unsqueeze(sub(ids, [1]), [2]), add(gather(A, ids), 1))",
    ("scatter_nd(A, sub(unsqueeze(ids, [2]), [1,0]), gather_nd(B, sub(unsqueeze(ids, [2]), [0,1])), "
     "reduction=add)"),
    "scatter_nd(A, int64[1,1]{-1}, slice(B, [0], [1]))",
    "scatter_elements(A, unsqueeze(sub(ids, [1]), [2]), slice(p, [0], [1], [2]), axis=I)",
    "scatter_elements(A, unsqueeze(ids, [2]), slice(p, [0], [1], [2]), axis=I, reduction=max)",
    "gather(A, sub(ids, [1]), axis=I)",
    "gather(float32[11,6], range(int64[]{0}, squeeze(S(A,I)), int64[]{1}))",
    "copy(range(squeeze(S(A,I)), squeeze(add(S(A,I), S(B,0))), int64[]{L}), dtype=float32)",
    "div(A, sqrt(copy(S(A,I), dtype=float32)))",
    "mul(A, copy(size(B), dtype=float32))",
    "expand(A, shape(B))",
    "constant_of_shape(max(shape(A), [3]), float32[1])",
    "pad(A, [K,L], 2, [I])",
    "pad(A, [-1,L], _, [I])",
    "pad(A, [L,-1], _, [I])",
    "pad(A, [1,1], _, [I], mode=reflect)",
    "pad(A, [L,-1,M,K], _, [I,J], mode=edge)",
    "pad(A, concat([K], S(B,0), axis=0), _, [I], mode=wrap)",
    "pad(A, concat(sub(S(A,J), [3]), [L], axis=0), 2, [I])",
    "pad(A, [L,M], reduce_max(B), [I])",
    "pad(A, concat([0], mod(sub([4], mod(S(A,I), [4])), [4]), axis=0), _, [I])",
    "conv(A, float32[4,4,3,3], float32[4], pads=[1,1,1,1], strides=[L,M])",
    "conv(A, float32[4,1,3,2], group=4, pads=[0,1,2,0], dilations=[L,1])",
    "conv(A, float32[4,4,2,3], strides=[L,M], auto_pad=SAME_UPPER)",
    "conv(A, float32[4,4,1,1], float32[4])",
    "conv(A, float32[4,4,3,3])",
    "conv(transpose(A, perm=[0,2,1]), float32[6,6,3], pads=[L,1], strides=[M])",
    "conv_transpose(A, float32[4,4,2,2], float32[4], strides=[2,2])",
    "conv_transpose(A, float32[4,4,3,3], strides=[L,2], pads=[1,0,1,1], output_padding=[0,1])",
    "max_pool(A, kernel_shape=[3,3], pads=[1,1,1,1], strides=[L,M])",
    "max_pool(A, kernel_shape=[L,2], strides=[2,M], ceil_mode=1)",
    "average_pool(A, kernel_shape=[2,2], strides=[L,M])",
    "average_pool(A, kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1)",
    "average_pool(A, kernel_shape=[3,3], pads=[1,1,1,1])",
    "mul(A, global_average_pool(A))",
    "global_max_pool(A)",
    "resize(A, _, float32[4]{1,1,2,L})",
    "resize(A, _, float32[4]{1,1,0.5,L}, mode=linear)",
    "resize(A, _, float32[4]{1,1,1.5,2}, mode=cubic)",
    "resize(A, _, _, shape(B), mode=linear, coordinate_transformation_mode=align_corners)",
    "resize(A, _, _, shape(B), nearest_mode=floor)",
    "resize(A, _, _, mul(shape(A), [1,1,2,2]), nearest_mode=ceil)",
    "depth_to_space(A, blocksize=2)",
    "space_to_depth(A, blocksize=2)"};

std::string filled(std::string recipe, const std::string& a, const std::string& b, size_t rank,
                   std::mt19937& random) {
  for (size_t at = 0; (at = recipe.find("S(")) != std::string::npos;)
    recipe.replace(at, 6, fmt::format("gather(shape({}), [{}])", recipe[at + 2], recipe[at + 4]));
  const std::string numbers = fmt::format("{}{}{}{}{}", random() % rank, random() % rank, 1 + random() % 4,
                                          1 + random() % 3, 1 + random() % 2);
  std::string text;
  for (size_t i = 0; i < recipe.size(); ++i) {
    const bool stands_alone = i > 0 && std::isalpha(recipe[i - 1]) == 0 && std::isalpha(recipe[i + 1]) == 0;
    const size_t number = std::string_view("IJKLM").find(recipe[i]);
    text += !stands_alone      ? recipe.substr(i, 1)
            : recipe[i] == 'A' ? a
            : recipe[i] == 'B' ? b
            : number < 5       ? numbers.substr(number, 1)
                               : recipe.substr(i, 1);
  }
  return text;
}

}  // namespace

NamedSizes random_sizes(std::mt19937& random) {
  const auto size = [&] {
    return static_cast<int64_t>(random() % 16 == 0 ? random() % 2 : 2 + random() % 11);
  };
  return {{"b", 1 + random() % 3}, {"s", size()}, {"t", size()}, {"h", size()}, {"w", size()}};
}

Tensors inputs_at(const Graph& graph, const NamedSizes& sizes, uint32_t seed) {
  Tensors inputs;
  for (const Input& input : graph.inputs) {
    Shape shape;
    for (const Dim& dim : input.dims)
      shape.push_back(is_open(dim) ? sizes.at(std::get<std::string>(dim)) : std::get<int64_t>(dim));
    inputs[input.name] = random_tensor({input.dtype, shape}, ++seed);
  }
  return inputs;
}

std::string random_open_graph(std::mt19937& random, const NamedSizes& sizes) {
  std::string text =
      "image = input float32[b,4,h,w]; p = input float32[b,s,6]; q = input float32[b,t,6]; ids = input "
      "int64[b,s];";
  std::vector<std::pair<std::string, size_t>> values{{"image", 4}, {"p", 3}, {"q", 3}};
  for (int made = 0; made < kNodes;) {
    const auto& [a, rank] = random() % 2 == 0 ? values.back() : values[random() % values.size()];
    const std::string& b = values[random() % values.size()].first;
    const std::string& recipe = kRecipes[random() % kRecipes.size()];
    const std::string name = fmt::format("y{}", made);
    const std::string line =
        fmt::format("\n{} = {};", name, filled(recipe, a, b, std::max<size_t>(rank, 1), random));
    try {
      Graph trial = parse_graph_text(text + line);
      bind_inputs(trial, inputs_at(trial, sizes, 0));
      if (trial.type_of(name).count() > kMostElements) continue;
      values.emplace_back(name, trial.type_of(name).rank());
      text += line;
      ++made;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it draws again
    }
  }
  return text;
}

}  // namespace vkfuse::test
