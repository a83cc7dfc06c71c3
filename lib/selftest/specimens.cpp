#include "selftest/specimens.hpp"

#include "graph/graph_text.hpp"
#include "passes/pipeline.hpp"
#include "session/binding.hpp"

namespace vkfuse {
namespace {

constexpr auto kChecked = std::to_array<Specimen>({
    {"convolutions", R"(
        x = input float32[1,32,13,11]
        a = relu(conv(x, mul(float32[80,32,1,1], 0.2), float32[80]))
        b = tanh(conv(a, mul(float32[40,80,3,3], 0.04), float32[40], pads=[1,1,1,1]))
        y = max_pool(b, kernel_shape=[3,3], strides=[2,2]))"},
    {"mobile block", R"(
        x = input float32[1,16,10,9]
        r = relu(conv(x, mul(float32[24,16,3,3], 0.1), pads=[1,1,1,1]))
        s = relu(conv(r, mul(float32[32,24,1,1], 0.3)))
        a = hardswish(conv(s, mul(float32[48,32,1,1], 0.2), float32[48]))
        b = relu(conv(a, mul(float32[48,1,3,3], 0.4), float32[48], pads=[1,1,1,1], group=48))
        c = relu(conv(global_average_pool(b), mul(float32[12,48,1,1], 0.2)))
        y = sigmoid(conv(c, mul(float32[48,12,1,1], 0.3)))
        z = input float32[1,20,7,6]
        y2 = global_average_pool(conv(z, float32[20,1,3,3], pads=[1,1,1,1], group=20)))"},
    {"encoder", R"(
        x = input float32[1,2,37,32]; k = input float32[1,2,70,32]; v = input float32[1,2,70,32]
        a = reshape(transpose(attention(x, k, v, scale=0.2), perm=[0,2,1,3]), [1,37,64])
        b = add(a, mat_mul(a, mul(float32[64,64], 0.15)))
        y = softmax(mat_mul(layer_normalization(b, float32[64], float32[64]), mul(float32[64,50], 0.15))))"},
    {"decoder", R"(
        x = input float32[1,1,128]; k = input float32[1,2,300,32]; v = input float32[1,2,300,32]
        q = mat_mul(rms_normalization(x, float32[128]), mul(float32[128,64], 0.1))
        a = reshape(attention(reshape(q, [1,2,1,32]), k, v, scale=0.2), [1,64])
        w = dequantize_linear(int8[64,48], float32[48], axis=1)
        y = mat_mul(a, w))"},
    {"quantized", R"(
        x = input float32[1,32,9,7]
        a = dequantize_linear(quantize_linear(x, 0.01, uint8[]{99}), 0.01, uint8[]{99})
        y = conv(a, dequantize_linear(int8[40,32,3,3], float32[40], axis=0), pads=[1,1,1,1]))"},
    {"rows", R"(
        x = input float32[3,700]; u = input float32[3,4]
        y = reduce_sum(x, [1]); y2 = cum_sum(x, int64[]{1}); y3 = arg_top_k(x, [5], axis=1)
        places = input int64[3,1]; table = input float32[40,4]
        y4 = scatter_nd(table, places, u); y5 = exp(mul(x, x)))"},
    {"regions and steps", R"(
        x = input float32[1,8,9,9]
        y = roi_pool(x, float32[2,4]{0,0,5,6,2,1,8,7}, int32[2]{0,0}, output_height=3, output_width=3)
        g = input float32[3,2,4,22]; first = input float32[2,2,22]
        y2 = recurrence(g, mul(float32[22,4,22], 0.25), int32[2]{3,2}, first, cell=lstm, activations=sigmoid+tanh+tanh))"},
});

constexpr auto kTimed = std::to_array<Specimen>({
    {"mobile block", R"(
        x = input float32[1,32,28,28]
        s = conv(x, mul(float32[32,32,1,1], 0.2))
        a = relu(conv(s, mul(float32[192,32,1,1], 0.2), float32[192]))
        b = relu(conv(a, mul(float32[192,1,3,3], 0.4), float32[192], pads=[1,1,1,1], group=192))
        y = add(s, conv(b, mul(float32[32,192,1,1], 0.1), float32[32])))"},
    {"residual block", R"(
        x = input float32[1,128,28,28]
        s = relu(conv(x, mul(float32[512,128,1,1], 0.1), float32[512]))
        a = relu(conv(s, mul(float32[128,512,1,1], 0.05), float32[128]))
        b = relu(conv(a, mul(float32[128,128,3,3], 0.04), float32[128], pads=[1,1,1,1]))
        y = global_average_pool(relu(add(s, conv(b, mul(float32[512,128,1,1], 0.1), float32[512])))))"},
    {"encoder layer", R"(
        x = input float32[1,197,768]
        q = transpose(reshape(mat_mul(x, mul(float32[768,768], 0.05)), [1,197,12,64]), perm=[0,2,1,3])
        a = add(x, reshape(transpose(attention(q, q, q, scale=0.125), perm=[0,2,1,3]), [1,197,768]))
        b = gelu(mat_mul(layer_normalization(a, float32[768], float32[768]), mul(float32[768,3072], 0.05)))
        y = add(a, mat_mul(b, mul(float32[3072,768], 0.03))))"},
    {"decoding step", R"(
        x = input float32[1,1,2048]; k = input float32[1,32,256,64]; v = input float32[1,32,256,64]
        q = mat_mul(rms_normalization(x, float32[2048]), mul(float32[2048,2048], 0.03))
        a = add(x, reshape(attention(reshape(q, [1,32,1,64]), k, v, scale=0.125), [1,1,2048]))
        y = mat_mul(swish(mat_mul(a, mul(float32[2048,4096], 0.03))), mul(float32[4096,2048], 0.02)))"},
});

}  // namespace

Graph Specimen::optimized() const {
  Graph graph = parse_graph_text(text);
  bind_inputs(graph);
  optimize(graph);
  return graph;
}

std::span<const Specimen> checked_specimens() { return kChecked; }

std::span<const Specimen> timed_specimens() { return kTimed; }

}  // namespace vkfuse
