"""Operators that vkfuse writes as others. Its interpreter shares that, so the answers come from elsewhere.

VKFUSE_SEEDS gives a longer sweep.
"""

import os

import numpy as np
import pytest
from against_runtime import Draw, Fed, agree, one_node
from onnx.reference import ReferenceEvaluator
from onnx_models import ints

SEEDS = range(int(os.environ.get("VKFUSE_SEEDS", "3")))
CASES = []


def case(make):
    CASES.append(make)
    return make


def recurrent(d, op, gates, usual, **attrs):
    direction = d.one_of("forward", "reverse", "bidirectional")
    ways = 2 if direction == "bidirectional" else 1
    steps, batch, width, hidden = d.size(1, 7), d.size(1, 3), d.size(), d.one_of(1, 6, 20, 70)
    operands = [
        Fed(d.floats(steps, batch, width)),
        d.floats(ways, gates * hidden, width),
        d.floats(ways, gates * hidden, hidden, scale=hidden**-0.5),
        d.maybe(d.floats(ways, 2 * gates * hidden)),
        d.maybe(Fed(d.ints(1, steps, batch, dtype=np.int32))),
        d.maybe(Fed(d.floats(ways, batch, hidden))),
    ]
    if op == "LSTM":
        operands += [d.maybe(Fed(d.floats(ways, batch, hidden))), d.maybe(d.floats(ways, 3 * hidden))]
    if d.flag():
        attrs["activations"] = [d.one_of("Softsign", "Relu", name) for name in usual * ways]
    outputs = 3 if op == "LSTM" else 2
    return one_node(
        op, operands, outputs, hidden_size=hidden, direction=direction, clip=d.maybe(0.8), **attrs
    )


@case
def lstm(d):
    return recurrent(d, "LSTM", 4, ["Sigmoid", "Tanh", "Tanh"], input_forget=d.flag())


@case
def gru(d):
    return recurrent(d, "GRU", 3, ["Sigmoid", "Tanh"], linear_before_reset=d.flag())


@case
def rnn(d):
    return recurrent(d, "RNN", 1, ["Tanh"])


@case
def roi_align(d):
    corners = np.sort(d.floats(4, 2, 2, scale=9) + 6, axis=1).reshape(4, 4)
    return one_node(
        "RoiAlign",
        [Fed(d.floats(2, d.size(), d.size(1, 9), d.size(1, 9))), Fed(corners), Fed(d.ints(0, 1, 4))],
        output_height=d.size(1, 3),
        output_width=d.size(1, 3),
        sampling_ratio=d.size(0, 2),
        spatial_scale=d.one_of(0.5, 1.0),
        mode=d.one_of("avg", "max"),
        coordinate_transformation_mode=d.one_of("half_pixel", "output_half_pixel"),
    )


@case
def col2im(d):
    image, block, stride, pad, dilation = (
        d.ints(*ends, 2) for ends in ((5, 8), (1, 3), (1, 2), (0, 1), (1, 2))
    )
    blocks = ((image + 2 * pad - dilation * (block - 1) - 1) // stride + 1).prod()
    x = Fed(d.floats(2, d.size() * block.prod(), blocks))
    return one_node("Col2Im", [x, image, block], strides=stride, pads=[*pad, *pad], dilations=dilation)


@case
def max_pool_indices(d):
    rank = d.size(1, 3)
    x = Fed(d.floats(2, 2, *d.ints(3, 6, rank)).round())
    kernel, strides, pads = d.ints(2, 3, rank), d.ints(1, 2, rank), d.ints(0, 1, 2 * rank)
    return one_node(
        "MaxPool", [x], 2, kernel_shape=kernel, strides=strides, pads=pads, storage_order=d.flag()
    )


@case
def max_unpool(d):
    places = Fed(d.ints(0, 2 * 4 * 6 - 1, 1, 2, 2, 3))
    operands = [Fed(d.floats(1, 2, 2, 3)), places, d.maybe(ints(1, 2, 5, 7))]
    return one_node("MaxUnpool", operands, kernel_shape=[2, 2], strides=[2, 2])


@case
def scatter_nd(d):
    indices = Fed(np.stack([d.random.permutation(4)[:3] - 4 * d.flag(), d.ints(0, 2, 3)], axis=1))
    return one_node("ScatterND", [Fed(d.floats(4, 3, 5)), indices, Fed(d.floats(3, 5))])


@case
def affine_grid(d):
    rank = d.size(2, 3)
    operands = [Fed(d.floats(2, rank, rank + 1)), ints(2, 3, *d.ints(2, 5, rank))]
    return one_node("AffineGrid", operands, align_corners=d.flag())


@case
def deform_conv(d):
    groups, moved, stride = d.size(1, 2), d.size(1, 2), d.size(1, 2)
    out = (5 // stride + 1, 4 // stride + 1)
    operands = [
        Fed(d.floats(2, 4, 5, 5)),
        d.floats(6, 4 // groups, 2, 3),
        Fed(d.floats(2, 12 * moved, *out, scale=2)),
        d.maybe(d.floats(6)),
        d.maybe(Fed(d.floats(2, 6 * moved, *out))),
    ]
    model, inputs = one_node(
        "DeformConv", operands, group=groups, offset_group=moved, strides=[stride] * 2, pads=[1] * 4
    )
    return model, inputs, {"out0": ReferenceEvaluator(model).run(None, inputs)[0]}


@case
def dft(d):
    length, inverse, axis = d.one_of(7, 16, 1500), d.flag(), d.size(1, 2)
    x = np.moveaxis(d.floats(2, d.one_of(length, 9), 3, d.size(1, 2)), 1, axis).copy()
    onesided = int(x.shape[-1] == 1 and not inverse and d.flag())
    signal = x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]
    want = (np.fft.ifft if inverse else np.fft.rfft if onesided else np.fft.fft)(signal, length, axis)
    model, inputs = one_node(
        "DFT", [Fed(x), np.int64(length), np.int64(axis)], inverse=inverse, onesided=onesided
    )
    return model, inputs, {"out0": np.stack([want.real, want.imag], -1).astype(np.float32)}


@case
def stft(d):
    length = d.one_of(8, 13)
    operands = [Fed(d.floats(2, 50, 1)), np.int64(d.size()), d.maybe(d.floats(length)), np.int64(length)]
    return one_node("STFT", operands, onesided=d.flag())


@case
def cross_entropy(d):
    rest = d.ints(1, 3, d.size(0, 2))
    operands = [Fed(d.floats(5, 4, *rest)), Fed(d.ints(0, 3, 5, *rest)), d.maybe(d.scales(4))]
    reduction = d.one_of("none", "sum", "mean")
    return one_node("SoftmaxCrossEntropyLoss", operands, 2, reduction=reduction, ignore_index=d.maybe(2))


@case
def reverse_sequence(d):
    time = d.flag()
    operands = [Fed(d.floats(4, 4, d.size())), Fed(d.ints(1, 4, 4))]
    return one_node("ReverseSequence", operands, time_axis=time, batch_axis=1 - time)


@case
def bit_shift(d):
    dtype = d.one_of(np.uint8, np.uint32)
    operands = [Fed(d.codes(dtype, 3, 9)), Fed(d.ints(0, np.iinfo(dtype).bits - 1, 9, dtype=dtype))]
    return one_node("BitShift", operands, direction=d.one_of("LEFT", "RIGHT"))


@case
def attention(d):
    batch, tokens, heads, past = d.size(1, 3), d.size(2, 5), d.size(1, 3), d.size(0, 1) * 3
    keys = tokens + past
    masks = (None, d.ints(1, keys, batch), np.maximum(d.ints(0, 1, batch, keys), np.arange(keys) == 0))
    mask = d.one_of(*masks)
    operands = [
        Fed(d.floats(batch, tokens, 4 * heads)),
        d.floats(4 * heads, 12 * heads, scale=0.3),
        d.floats(12 * heads),
        None if mask is None else Fed(mask.astype(np.int32)),
        Fed(d.floats(2, batch, heads, past, 4)) if past else None,
        None if past else d.maybe(Fed(d.floats(1, heads, tokens, keys))),
    ]
    outputs = 2 if past else 1
    return one_node("com.microsoft.Attention", operands, outputs, num_heads=heads, unidirectional=d.flag())


@case
def multi_head_attention(d):
    batch, tokens, heads, past = d.size(1, 3), d.size(2, 5), d.size(1, 3), d.size(0, 1) * 3
    mask = np.maximum(d.ints(0, 1, batch, tokens + past), np.arange(tokens + past) == 0)
    operands = [
        *(Fed(d.floats(batch, tokens, 4 * heads)) for _ in "qkv"),
        d.maybe(d.floats(12 * heads)),
        d.maybe(Fed(mask.astype(np.int32))),
        None,
        *(Fed(d.floats(batch, heads, past, 4)) if past else None for _ in "kv"),
    ]
    attrs = {"num_heads": heads, "unidirectional": d.flag(), "scale": d.maybe(0.3)}
    return one_node("com.microsoft.MultiHeadAttention", operands, 3 if past else 1, **attrs)


@case
def group_query_attention(d):
    batch, groups, past = d.size(1, 2), d.size(1, 2), d.one_of(0, 3)
    tokens = 1 if past and batch > 1 else d.size(1, 4)
    heads, total = groups * d.size(1, 3), past + tokens
    lengths = np.full(batch, total)
    lengths[1:] -= d.flag() if past else 0
    parts = [d.floats(batch, tokens, 32 * count) for count in (heads, groups, groups)]
    angles = d.floats(8, d.one_of(8, 16))
    rotates = d.flag()
    operands = [
        *(map(Fed, parts) if d.flag() else (Fed(np.concatenate(parts, 2)), None, None)),
        *(Fed(d.floats(batch, groups, past, 32)) for _ in "kv"),
        Fed((lengths - 1).astype(np.int32)),
        np.int32(total),
        *((np.cos(angles), np.sin(angles)) if rotates else ()),
    ]
    attrs = {"rotary_interleaved": d.flag(), "local_window_size": d.maybe(2), "softcap": d.maybe(1.5)}
    op = "com.microsoft.GroupQueryAttention"
    return one_node(op, operands, 3, num_heads=heads, kv_num_heads=groups, do_rotary=rotates, **attrs)


@case
def rotary_embedding(d):
    angles = d.floats(9, 4)
    x = d.one_of(d.floats(2, 3, 16), d.floats(2, 2, 3, 8))
    operands = [Fed(x), Fed(d.one_of(ints(2), d.ints(0, 8, 2, 3))), np.cos(angles), np.sin(angles)]
    return one_node("com.microsoft.RotaryEmbedding", operands, interleaved=d.flag())


@case
def skip_layer_norm(d):
    operands = [Fed(d.floats(2, 3, 10)), Fed(d.floats(d.size(1, 2), 3, 10)), d.floats(10)]
    operands += [d.maybe(d.floats(10)), d.maybe(d.floats(10))]
    return one_node("com.microsoft.SkipLayerNormalization", operands, ["y", "", "", "sum"], epsilon=1e-5)


@case
def embed_layer_norm(d):
    ids, segments = (Fed(d.ints(0, most, 2, 4, dtype=np.int32)) for most in (9, 1))
    mask = Fed((np.arange(4) < d.ints(1, 4, 2, 1)).astype(np.int32))
    tables = [d.floats(rows, 8) for rows in (10, 6, 2)]
    operands = [ids, segments, *tables, d.floats(8), d.floats(8), d.maybe(mask)]
    return one_node("com.microsoft.EmbedLayerNormalization", operands, 2, epsilon=1e-5)


@case
def fused_mat_mul(d):
    operands = [Fed(d.floats(3, 3, 3, 3)), Fed(d.floats(3, 3, 3, 3))]
    turns = {key: d.flag() for key in ("transA", "transB", "transBatchA", "transBatchB")}
    return one_node("com.microsoft.FusedMatMul", operands, alpha=0.5, **turns)


@case
def fused_conv(d):
    name, parameters = d.one_of(("Relu", None), ("LeakyRelu", [0.2]), ("Clip", [-0.5, 1.0]), ("Tanh", None))
    operands = [
        Fed(d.floats(1, 3, 5, 5)),
        d.floats(4, 3, 3, 3),
        d.floats(4),
        d.maybe(Fed(d.floats(1, 4, 3, 3))),
    ]
    return one_node("com.microsoft.FusedConv", operands, activation=name, activation_params=parameters)


@case
def linear_classifier(d):
    attrs = {"coefficients": d.floats(12), "intercepts": d.floats(3), "classlabels_ints": [4, 7, 9]}
    transform = d.one_of("NONE", "SOFTMAX", "LOGISTIC")
    return one_node(
        "ai.onnx.ml.LinearClassifier", [Fed(d.floats(5, 4))], 2, post_transform=transform, **attrs
    )


@case
def normalizer(d):
    return one_node("ai.onnx.ml.Normalizer", [Fed(d.floats(5, 4))], norm=d.one_of("MAX", "L1", "L2"))


@case
def quantize_linear(d):
    dtype, shape = d.one_of(np.uint8, np.int8, np.int16, np.uint16), d.one_of((), (7,), (3, 4, 5))
    scale = np.exp2(d.ints(-4, 1, *shape)).astype(np.float32)
    halves = Fed(d.ints(-600, 600, 3, 7, 5).astype(np.float32) / 16)
    return one_node(
        "QuantizeLinear", [halves, scale, d.codes(dtype, *shape)], block_size=2 * (len(shape) == 3)
    )


@case
def dequantized_weights(d):
    dtype, axis = d.one_of(np.uint8, np.int8, np.int16), d.size(0, 2)
    shape = [20, 37, 9]
    blocks = [-(-size // 16) if i == axis else size for i, size in enumerate(shape)]
    each = d.one_of([], [shape[axis]], blocks)
    operands = [d.codes(dtype, *shape), d.scales(*each), d.maybe(d.codes(dtype, *each))]
    return one_node("DequantizeLinear", operands, axis=axis, block_size=16 * (len(each) == 3))


@case
def mat_mul_integer(d):
    """Sums far beyond 2^24."""
    depth = d.one_of(9, 700, 5000)
    a, b = d.ints(200, 255, 3, depth, dtype=np.uint8), d.ints(200, 255, depth, 8, dtype=np.uint8)
    zeros = [d.maybe(d.ints(0, 9, dtype=np.uint8)), d.maybe(d.ints(0, 9, 8, dtype=np.uint8))]
    return one_node("MatMulInteger", [Fed(a), d.one_of(b, Fed(b)), *zeros])


@case
def qlinear_conv(d):
    groups, each = d.one_of(1, 2), d.one_of((), (24,))
    x = [Fed(d.codes(np.uint8, 1, 24 * groups, 5, 6)), d.scales(), d.codes(np.uint8)]
    w = [d.codes(np.uint8, 24, 24, 3, 3), d.scales(*each), np.full(each, d.size(100, 150), np.uint8)]
    rest = [200 * d.scales(), np.uint8(120), d.maybe(d.ints(-999, 999, 24, dtype=np.int32))]
    return one_node("QLinearConv", [*x, *w, *rest], group=groups, pads=[d.flag()] * 4)


def n_bits(d, rows, depth, columns):
    bits, block = d.one_of(4, 4, 8), d.one_of(16, 32, 128)
    blocks = -(-depth // block)
    operands = [
        Fed(d.floats(1, rows, depth)),
        d.codes(np.uint8, columns, blocks, block * bits // 8),
        d.scales(columns * blocks),
        d.maybe(d.codes(np.uint8, columns * -(-blocks * bits // 8))),
    ]
    return one_node("com.microsoft.MatMulNBits", operands, K=depth, N=columns, bits=bits, block_size=block)


@case
def mat_mul_n_bits(d):
    return n_bits(d, d.one_of(1, 5), d.size(1, 200), d.size(1, 40))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("make", CASES, ids=lambda make: make.__name__)
def test_lowering(tmp_path, make, seed):
    agree(tmp_path, *make(Draw([seed, len(make.__name__)])))
