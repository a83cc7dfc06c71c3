"""Corners of ONNX's meaning, which no rewrite or driver may change. Each element counts on its own scale."""

import numpy as np
import pytest
from onnx_models import build, call, floats, ints, normal, refusal, run, save

LOWEST = np.finfo(np.float32).min


def holds(folder, body, inputs, want, weights=None, *, opset=18, finds="", atol=1e-6):
    """Fused, unfused, on the CPU and from the optimized file, with nothing left to the CPU on a device."""
    path = save(build(body, inputs, weights, opset=opset), folder)
    call("optimize", path)
    assert finds in (folder / "model.opt.json").read_text()
    runs = [(path,), (path, "--no-fuse"), (path, "--device", "cpu"), (folder / "model.opt.json",)]
    for model, *flags in runs:
        got, report = run(model, inputs, *flags)
        assert got["y"].shape == np.shape(want)
        np.testing.assert_allclose(got["y"], want, 2e-4, atol, err_msg=str(flags))
        assert report["cpu_nodes"] == 0 or "cpu" in flags


def softmax(scores):
    with np.errstate(invalid="ignore"):
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True)


def heads(keys=6):
    return {"q": normal(1, 2, 5, 8), "k": normal(1, 2, 8, keys), "v": normal(1, 2, keys, 8, seed=1)}


@pytest.mark.parametrize("garbage", [np.nan, np.inf, 1e38])
@pytest.mark.parametrize("fill", [-np.inf, LOWEST, -100])
def test_a_fill_hides_whatever_lies_under_it(tmp_path, garbage, fill):
    x = heads() | {"unused": np.arange(6) >= 4}
    want = softmax(np.where(x["unused"], fill, x["q"] @ x["k"])) @ x["v"]
    x["k"][..., 4:] = garbage
    body = "s = MatMul(q, k) t = Where(unused, fill, s) p = Softmax(t) y = MatMul(p, v)"
    holds(tmp_path, body, x, want, {"fill": np.float32(fill)}, finds="attention", atol=1e-5)


def test_fills_and_added_masks_apply_in_their_order(tmp_path):
    x = heads(5) | {"real": np.arange(5) >= 2, "bias": normal(5, 5)}
    weights = {"causal": np.tri(5, dtype=bool), "fill": LOWEST}
    scores = np.where(x["real"], np.where(weights["causal"], x["q"] @ x["k"], LOWEST) + x["bias"], LOWEST)
    body = """s = MatMul(q, k) t = Where(causal, s, fill) u = Add(t, bias) w = Where(real, u, fill)
              p = Softmax(w) y = MatMul(p, v)"""
    holds(tmp_path, body, x, softmax(scores) @ x["v"], weights, finds="attention", atol=1e-5)


@pytest.mark.parametrize("guarded", [False, True])
def test_an_undefined_softmax_is_nan_unless_the_model_guards_it(tmp_path, guarded):
    x = heads() | {"mask": np.zeros((5, 6), np.float32)}
    x["mask"][1], x["mask"][2, 3], x["q"][0, 0, 3, 0] = -np.inf, np.inf, np.nan
    weights = softmax(x["q"] @ x["k"] + x["mask"])
    guard = "n = IsNaN(p) w = Where(n, zero, p)" if guarded else "w = Identity(p)"
    body = f"s = MatMul(q, k) t = Add(s, mask) p = Softmax(t) {guard} y = MatMul(w, v)"
    want = (np.nan_to_num(weights) if guarded else weights) @ x["v"]
    holds(tmp_path, body, x, want, {"zero": np.float32(0)}, finds="attention", atol=1e-5)


@pytest.mark.parametrize("guard", [np.float32(1e-8), np.float32(1e-40)])
@pytest.mark.parametrize(
    "body",
    [
        "d = Sub(one, p) e = Add(d, guard)",
        "d = Sub(one, p) e = Max(d, guard)",
        "d = Sub(one, p) e = Clip(d, guard)",
        "d = Sub(one, p) s = Add(d, guard) e = ReduceSum(s, last)",
        "m = MatMul(p, minus) d = Add(m, one) e = Add(d, guard)",
    ],
)
def test_a_guard_keeps_a_logarithm_and_a_quotient_finite(tmp_path, body, guard):
    p = floats(0, 0.25, 1, 0.5).reshape(4, 1)
    weights = {"one": np.float32(1), "guard": guard, "last": ints(1), "minus": -np.ones((1, 1), np.float32)}
    held = (1 - p + guard).astype(np.float64)
    holds(
        tmp_path,
        body + " l = Log(e) r = Div(d, e) y = Add(l, r)",
        {"p": p},
        np.log(held) + (1 - p) / held,
        weights,
    )


def test_a_subnormal_epsilon_guards_a_norm(tmp_path):
    x = floats(3, 3, 3, 3, 1, -1, 1, -1).reshape(2, 4)
    want = floats(0, 0, 0, 0, 1, -1, 1, -1).reshape(2, 4)
    body = """m = ReduceMean(x, last) c = Sub(x, m) q = Mul(c, c) v = ReduceMean(q, last) e = Add(v, tiny)
              d = Sqrt(e) y = Div(c, d)"""
    holds(tmp_path, body, {"x": x}, want, {"last": ints(1), "tiny": np.float32(1e-40)})


def test_a_probability_that_underflows_has_a_logarithm(tmp_path):
    x = floats(0, -95).reshape(1, 2)
    holds(tmp_path, "p = Softmax(x) y = Log(p)", {"x": x}, x)
    holds(tmp_path, "p = Sigmoid(x) y = Log(p)", {"x": x}, floats(np.log(0.5), -95).reshape(1, 2))


def test_adding_and_taking_off_a_large_number_rounds(tmp_path):
    x, large = floats(0.3, 1.6, -2.7, 0.4), np.float32(1.5 * 2**23)
    weights = {"large": large, "half": np.float32(0.5), "zero": np.float32(0), "one": np.float32(1)}
    rounding = "a = Add(x, large) r = Sub(a, large)"
    holds(
        tmp_path,
        f"{rounding} h = Add(r, half) y = Clip(h, zero, one)",
        {"x": x},
        floats(0.5, 1, 0, 0.5),
        weights,
    )
    want = x / (1 + np.exp(-np.round(x)))
    holds(tmp_path, f"{rounding} s = Sigmoid(r) y = Mul(x, s)", {"x": x}, want, weights)


def test_an_infinite_factor_after_a_norm_keeps_its_signs(tmp_path):
    weights = {"s": floats(1, 1), "b": floats(0.5, 0.5), "c": np.float32(np.inf)}
    holds(
        tmp_path,
        "n = LayerNormalization(x, s, b) y = Mul(n, c)",
        {"x": floats(1, 3)},
        floats(-np.inf, np.inf),
        weights,
    )


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_a_large_integer_exponent_keeps_its_parity(tmp_path, dtype):
    n = np.array([2**24 + 1, 2**24 + 2, -(2**30) - 1, np.iinfo(dtype).max, 3, 2**25 + 1], dtype)
    x = floats(-1, -1, -1, -2, -2, 1)
    want = floats(-1, 1, -1, -np.inf, -8, 1)
    holds(tmp_path, "y = Pow(x, n)", {"x": x, "n": n}, want)
    holds(tmp_path, "y = Pow(x, n)", {"x": x}, want, {"n": n})


@pytest.mark.parametrize(("limit", "count"), [(0.3, 4), (0.5, 5), (0.7, 7), (1.2, 13)])
def test_a_range_of_floats_is_counted_in_double(tmp_path, limit, count):
    weights = {"start": np.float32(0), "limit": np.float32(limit), "step": np.float32(0.1)}
    holds(
        tmp_path,
        "r = Range(start, limit, step) y = Add(x, r)",
        {"x": floats(1)},
        1 + np.arange(count) / 10,
        weights,
    )


def test_an_empty_auto_pad_and_the_attributes_of_tools_change_nothing(tmp_path):
    body = """c = Constant<value_floats=[1.0], __made_by="a tool">() s = Add<__layer=3>(x, c)
              y = MaxPool<auto_pad="", kernel_shape=[2], pads=[1, 0]>(s)"""
    holds(tmp_path, body, {"x": floats(3, 1, 2).reshape(1, 1, 3)}, floats(4, 4, 3).reshape(1, 1, 3))


def test_the_old_clip_holds_infinity_to_the_largest_float(tmp_path):
    x = {"x": floats(np.inf, 2, -np.inf)}
    holds(tmp_path, "y = Clip<min=0.0>(x)", x, floats(-LOWEST, 2, 0), opset=9)
    holds(tmp_path, "y = Clip<max=0.0>(x)", x, floats(0, 0, LOWEST), opset=9)


def test_the_attributes_of_a_node_of_halves_are_floats(tmp_path):
    a, b, c = (
        np.full((2, 4), 256, np.float16),
        np.full((4, 3), 256, np.float16),
        np.full(3, 2**14, np.float16),
    )
    body = f"y = Gemm<alpha={2**-26:.9e}, beta={2**-25:.9e}>(a, b, c)"
    holds(tmp_path, body, {"a": a}, np.full((2, 3), 2**-8 + 2**-11), {"b": b, "c": c})
    x = np.float16([0.3, 0.29])  # the first is 0.30005
    holds(tmp_path, "y = ThresholdedRelu<alpha=0.3>(x)", {"x": x}, [x[0], 0])


@pytest.mark.parametrize("split", [np.int64(2), ints(2, 2, 1)])
def test_a_position_in_a_split_counts_from_either_end_and_no_further(tmp_path, split):
    body, x = "s = SplitToSequence(x, split) y = SequenceAt(s, at)", {"x": floats(1, 2, 3, 4, 5)}
    for at, want in {2: [5], -1: [5], -3: [1, 2]}.items():
        holds(tmp_path, body, x, want, {"split": split, "at": np.int64(at)})
    for at in (3, -4):
        message = refusal(save(build(body, x, {"split": split, "at": np.int64(at)}), tmp_path))
        assert "node 'y'" in message and f"index {at}" in message


def test_a_position_past_a_built_sequence_is_named(tmp_path):
    model = build("s = SequenceConstruct(x, x) y = SequenceAt(s, at)", {"x": [2]}, {"at": np.int64(2)})
    assert "position 2 is past the end" in refusal(save(model, tmp_path))


@pytest.mark.parametrize(
    ("padding", "want"),
    [
        ("zeros", [0, 1, 1, 3, 3, 0, 0, 0]),
        ("border", [1, 1, 1, 3, 3, 4, 4, 4]),
        ("reflection", [1, 1, 1, 3, 3, 4, 3, 3]),
    ],
)
def test_a_nearest_sample_takes_the_even_pixel_at_a_tie(tmp_path, padding, want):
    grid = np.stack([np.arange(-1.5, 2.1, 0.5), np.zeros(8)], -1).astype(np.float32).reshape(1, 1, 8, 2)
    x = {"x": floats(1, 2, 3, 4).reshape(1, 1, 1, 4), "grid": grid}
    body = f'y = GridSample<mode="nearest", padding_mode="{padding}">(x, grid)'
    holds(tmp_path, body, x, np.reshape(want, (1, 1, 1, 8)), opset=20)


@pytest.mark.parametrize("flags", [(), ("--no-fuse",), ("--precision", "fp16"), ("--device", "cpu")])
@pytest.mark.parametrize(
    ("body", "good", "bad"),
    [
        ("i = Add(n, n) y = Gather(table, i)", ints(1, -2), ints(1, 2)),
        (
            "i = Cast<to=6>(n) j = Neg(i) g = Gather<axis=1>(table, j) y = Relu(g)",
            floats(3, -2),
            floats(4, 0),
        ),
        ("i = Mul(n, n) y = GatherElements(table, i)", ints(1, -1, 0)[None], ints(1, -2, 0)[None]),
        ("y = GatherND(table, n)", ints(3, 2), ints(2, 3)),
        ("i = Transpose(n) y = GatherND(table, i)", ints(3, 2)[:, None], ints(2, 3)[:, None]),
        ("m = ArgMax(n) y = Gather(table, m)", floats(0, 0, 0, 1, 0), floats(0, 0, 0, 0, 1)),
    ],
)
def test_an_index_out_of_range_is_an_error_wherever_it_comes_from(tmp_path, body, good, bad, flags):
    model = build(body, {"n": good}, {"table": normal(4, 3)})
    next(node for node in model.graph.node if node.op_type.startswith("Gather")).name = "look_up"
    path = save(model, tmp_path)
    want = run(path, {"n": good}, "--device", "cpu")[0]["y"]
    np.testing.assert_allclose(run(path, {"n": good}, *flags)[0]["y"], want, 1e-3)
    np.save(tmp_path / "bad.npy", bad)
    message = call("run", path, "--input", tmp_path / "bad.npy", *flags, status=2)["error"]["message"]
    assert "node 'look_up'" in message and "holds the index" in message


def test_a_constant_index_out_of_range_is_an_error(tmp_path):
    path = save(build("y = Gather(x, i)", {"x": [4]}, {"i": ints(0, 7, 2)}), tmp_path)
    assert "index 7" in call("run", path, status=2)["error"]["message"]
