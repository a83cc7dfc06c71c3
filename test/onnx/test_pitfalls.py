"""Small models on which an optimizer or a GPU kernel easily goes wrong.

Each runs fused, unfused, on the CPU, from the optimized file, and in fp16 if it is about fp16's limits.
"""

from dataclasses import dataclass, field

import numpy as np
import numpy_ops as ops
import pytest
from onnx_models import build, call, check, floats, ints, normal, save


@dataclass
class Case:
    body: str
    inputs: dict
    want: object
    weights: dict = field(default_factory=dict)
    opset: int = 17
    fp16: bool = False
    kernels: int | None = None  # at most, besides conversions
    on_gpu: bool = True


def statistics(channels):
    scale, bias, mean, var = (normal(channels, seed=seed) for seed in range(4))
    return {"scale": scale, "bias": bias, "mean": mean, "var": np.abs(var) + 0.5}


def convolutions():
    x, w = normal(1, 3, 6, 8), normal(6, 3, 3, 3)
    for name, shape in {"whole": (1, 6, 4, 6), "width": (6,), "height": (4, 1), "channel": (6, 1, 1)}.items():
        k = normal(*shape)
        for op, apply in {"Add": np.add, "Mul": np.multiply}.items():
            body = f"c = Conv(x, w) y = {op}(c, k)"
            yield (
                f"conv_{op}_{name}",
                Case(body, {"x": x}, apply(ops.conv(x, w), k), {"w": w, "k": k}, kernels=1),
            )
    for mode, pads in {"UPPER": (0, 0, 1, 1), "LOWER": (1, 1, 0, 0)}.items():
        body = f'y = Conv<auto_pad="SAME_{mode}", strides=[2, 2]>(x, w)'
        yield f"odd_padding_{mode}", Case(body, {"x": x}, ops.conv(ops.pad(x, *pads), w, 2), {"w": w})
    weights = {"w": w, "p": ints(0, 0, -1, 2, 0, 0, 1, -2)}
    want = ops.conv(ops.pad(x[:, :, 1:, :-2], 0, 2, 1, 0), w)
    yield "negative_pad_crops", Case("a = Pad(x, p) y = Conv(a, w)", {"x": x}, want, weights)
    weights = {"w": w, "p": ints(0, 0, 1, 1, 0, 0, 1, 1), "v": np.float32(2)}
    want = ops.conv(ops.pad(x, 1, 1, 1, 1, 2), w)
    yield "pad_with_a_value", Case("a = Pad(x, p, v) y = Conv(a, w)", {"x": x}, want, weights)


def transposed_convolutions():
    x, w = normal(1, 7, 3, 4), normal(7, 2, 3, 3)
    body = "y = ConvTranspose<strides=[2, 2], pads=[1, 1, 1, 0], output_padding=[1, 1]>(x, w)"
    want = ops.pad(ops.conv_transpose(x, w, 2), 0, 0, 1, 1)[:, :, 1:-1, 1:]
    yield "output_padding", Case(body, {"x": x}, want, {"w": w}, fp16=True)
    x, w, stats = normal(1, 6, 3, 3), normal(6, 3, 2, 2), statistics(9)
    body = (
        "c = ConvTranspose<group=3, strides=[2, 2]>(x, w) y = BatchNormalization(c, scale, bias, mean, var)"
    )
    want = ops.batch_norm(ops.conv_transpose(x, w, 2, 3), **stats)
    yield "norm_folds_into_groups", Case(body, {"x": x}, want, {"w": w, **stats}, kernels=1)


def pools():
    x = -1 - np.abs(normal(1, 3, 6, 6))
    padded = ops.windows(ops.pad(x, 1, 1, 1, 1), (3, 3))
    for op, want in {"MaxPool": padded.max((4, 5)), "AveragePool": padded.mean((4, 5))}.items():
        body = f"a = Pad(x, p) y = {op}<kernel_shape=[3, 3]>(a)"
        yield f"pad_counts_in_{op}", Case(body, {"x": x}, want, {"p": ints(0, 0, 1, 1, 0, 0, 1, 1)})
    for counted, fill in enumerate([np.nan, 0]):
        window = "kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1"
        overhung = ops.pad(ops.pad(x, 1, 1, 1, 1, fill), 0, 0, 1, 1, np.nan)
        want = np.nanmean(ops.windows(overhung, (3, 3), 2), (4, 5))
        yield (
            f"ceil_mode_{counted}",
            Case(f"y = AveragePool<{window}, count_include_pad={counted}>(x)", {"x": x}, want),
        )


def matrices():
    x, w, c, stats = normal(3, 5), normal(5, 5), normal(5), statistics(5)
    body = (
        "g = Gemm<alpha=0.5, beta=-3.0, transB=1>(x, w, c) y = BatchNormalization(g, scale, bias, mean, var)"
    )
    want = ops.batch_norm(0.5 * x @ w.T - 3 * c, **stats)
    yield "gemm_factors_fold", Case(body, {"x": x}, want, {"w": w, "c": c, **stats}, kernels=1)
    for perm in ([0, 1], [1, 0]):
        square = normal(5, 5, seed=1)
        body = f"t = Transpose<perm={perm}>(x) y = Gemm(t, w)"
        yield (
            f"transpose_{perm[0]}{perm[1]}_gemm",
            Case(body, {"x": square}, square.transpose(perm) @ w, {"w": w}),
        )
    k = normal(2, 3, 1)
    yield (
        "add_outgrows_product",
        Case("m = MatMul(x, w) y = Add(m, k)", {"x": x}, x @ w + k, {"w": w, "k": k}),
    )


def half_precision():
    x, keep = normal(2, 3, 7), floats(1, 1, 0, 1, 0, 1, 1)
    for name, low in {"billion": -1e9, "lowest": np.finfo(np.float32).min}.items():
        body = "drop = Sub(one, keep) mask = Mul(drop, low) s = Add(x, mask) y = Softmax(s)"
        weights = {"one": np.float32(1), "low": np.float32(low)}
        want = ops.softmax(x + (1 - keep) * np.float32(low))
        yield f"mask_of_{name}", Case(body, {"x": x, "keep": keep}, want, weights, fp16=True)
    x = floats(-3000, -60, -1, 0, 2, 45, 3000)
    want = 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    yield "gelu_of_large", Case('y = Gelu<approximate="tanh">(x)', {"x": x}, want, opset=20, fp16=True)
    x, scale = 700 * normal(3, 50), normal(50)
    want = ops.standardize(x, -1) * scale
    yield "large_squares", Case("y = LayerNormalization(x, s)", {"x": x}, want, {"s": scale}, fp16=True)
    x = 40 + normal(1, 3, 90, 70)
    yield (
        "large_sum",
        Case("y = GlobalAveragePool(x)", {"x": x}, x.mean((2, 3), float, keepdims=True), fp16=True),
    )


def padding_lanes():
    a, b = normal(1, 5, 3, 3), 1 + np.abs(normal(1, 5, 3, 3, seed=1))
    body = "q = Div(a, b) y = ReduceSum(q, axes)"
    yield (
        "no_nan_in_a_sum",
        Case(body, {"a": a, "b": b}, (a / b).sum(1, keepdims=True), {"axes": ints(1)}, fp16=True),
    )
    x = a - 300
    yield "no_zero_in_softmax", Case("y = Softmax<axis=1>(x)", {"x": x}, ops.softmax(x, 1))
    yield "no_zero_in_a_maximum", Case("y = ReduceMax<axes=[1]>(x)", {"x": x}, x.max(1, keepdims=True))


def types():
    x = floats(-1.5, -0.25, 0, 0.75, 2.5)
    yield "casts_do_not_merge", Case("i = Cast<to=6>(x) y = Cast<to=9>(i)", {"x": x}, np.trunc(x) != 0)
    yield "casts_do_not_cancel", Case("i = Cast<to=7>(x) y = Cast<to=1>(i)", {"x": x}, np.trunc(x))
    n, k = ints(2**40 + 5, -(2**33), 2**32 - 1), ints(2**53 + 1)
    yield (
        "int64_is_whole",
        Case("s = Add(n, k) y = Sub(s, one)", {"n": n}, n + k - 1, {"k": k, "one": ints(1)}),
    )
    e = floats(3, 2, 0, -1, 2)
    yield "negative_base", Case("y = Pow(x, e)", {"x": x, "e": e}, x**e)
    yield "negative_base_cubed", Case("y = Pow(x, e)", {"x": x}, x**3, {"e": np.float32(3)})


def rare_forms():
    x, mask = normal(2, 3, 4, 5), ints(1, 1, 0, 1, 0)
    yield "tokens_are_numbered", Case("y = CumSum(m, a)", {"m": mask}, mask.cumsum(), {"a": np.int64(0)})
    want = np.stack([x[0], -x[0]])
    body = "n = Neg(x) first = Gather(n, zero) y = ScatterND(x, at, first)"
    yield "assignment", Case(body, {"x": x}, want, {"zero": ints(0), "at": ints(1)[None]})
    grid = np.tile(floats(-1, -1, 0.25, 1, 1.25, -1, -9, 0).reshape(1, 1, 4, 2), (2, 1, 1, 1))
    points = [x[..., 0, 0], x[..., 3, 2:4].mean(-1), x[..., 0, 4] / 2, 0 * x[..., 0, 0]]
    body = "y = GridSample<align_corners=1>(x, grid)"
    yield "sampling", Case(body, {"x": x, "grid": grid}, np.stack(points, -1)[:, :, None], fp16=True)


def shapes():
    x = normal(4, 7)
    body = "m = ReduceMax<keepdims=0>(x) s = Mul(m, k) y = Sub(x, s)"
    yield "scalars", Case(body, {"x": x, "k": np.array(3, np.float32)}, x - 3 * x.max())
    at = ints(-1, 0, -7, 3)
    yield "indices_from_the_end", Case("y = Gather<axis=1>(x, at)", {"x": x, "at": at}, x[:, at])
    for name, (start, end, step) in {"backwards": (-2, -(2**63), -2), "empty": (5, 2, 1)}.items():
        weights = {"s": ints(start), "e": ints(end), "a": ints(1), "d": ints(step)}
        body = "part = Slice(x, s, e, a, d) y = Neg(part)"
        yield f"slice_{name}", Case(body, {"x": x}, -x[:, start:end:step], weights)
    for inputs, want in {"r, k": np.maximum(x, 0.5), "r, , k": np.clip(x, 0, 0.5)}.items():
        body = f"r = Relu(x) y = Clip({inputs})"
        yield f"clip_with_{inputs.count(',')}", Case(body, {"x": x}, want, {"k": np.float32(0.5)}, kernels=1)
    yield (
        "old_softmax_flattens",
        Case("y = Softmax(x)", {"x": normal(2, 3, 4)}, ops.softmax(normal(2, 3, 4), (1, 2)), opset=11),
    )
    row = normal(1, 1, 1, 7)
    want = np.interp((np.arange(10) + 0.5) / 1.5 - 0.5, np.arange(7), row.ravel()).reshape(1, 1, 1, 10)
    yield (
        "resize_by_its_scale",
        Case('y = Resize<mode="linear">(x, , s)', {"x": row}, want, {"s": floats(1, 1, 1, 1.5)}),
    )


FAMILIES = (
    convolutions,
    transposed_convolutions,
    pools,
    matrices,
    half_precision,
    padding_lanes,
    types,
    rare_forms,
    shapes,
)
CASES = {name: case for family in FAMILIES for name, case in family()}


@pytest.mark.parametrize("name", CASES)
def test_pitfall(name, tmp_path):
    case = CASES[name]
    path = save(build(case.body, case.inputs, case.weights, opset=case.opset), tmp_path)
    check(path, case.inputs, case.want, "--device", "cpu")
    gpu = ["--require-gpu"] if case.on_gpu else []
    report = check(path, case.inputs, case.want, *gpu)
    if case.kernels:
        assert report["dispatches"] - report["conversions"] <= case.kernels
    check(path, case.inputs, case.want, "--no-fuse", *gpu)
    if case.fp16:
        check(path, case.inputs, case.want, "--precision", "fp16", *gpu, tolerance=1e-2)
    call("optimize", path)
    check(tmp_path / "model.opt.json", case.inputs, case.want, *gpu)
