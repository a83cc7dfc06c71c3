"""Weights that stay as codes on the device, and `optimize --weights`."""

import json

import numpy as np
import pytest
from against_runtime import Draw, Fed, answers, one_node
from onnx_models import build, call, check, normal, run, save
from test_lowerings import n_bits

LAYERS = "a = MatMul(x, first) b = Relu(a) y = MatMul(b, second)"


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("rows", [1, 40])
def test_a_product_decodes_as_it_loads(tmp_path, rows, precision):
    model, inputs = n_bits(Draw(rows), rows, 384, 200)
    path = save(model, tmp_path)
    tolerance = 1e-4 if precision == "fp32" else 2e-3
    report = check(path, inputs, answers(model, inputs), "--precision", precision, tolerance=tolerance)
    assert report["weight_bytes"] < 1.2 * path.stat().st_size
    assert report["dispatches"] - report["conversions"] == 1


@pytest.mark.parametrize("flags", [(), ("--precision=fp16",), ("--no-fuse",), ("--limits=minimal",)])
def test_a_convolution_keeps_its_bytes(tmp_path, flags):
    d = Draw(0)
    weights = {"codes": d.codes(np.int8, 48, 32, 3, 3), "scales": d.scales(48)}
    model = build(
        "w = DequantizeLinear<axis = 0>(codes, scales) y = Conv(x, w)", {"x": [1, 32, 9, 9]}, weights
    )
    inputs = {"x": normal(1, 32, 9, 9)}
    report = check(save(model, tmp_path), inputs, answers(model, inputs), *flags, tolerance=2e-3)
    assert report["weight_bytes"] < 1.2 * weights["codes"].nbytes


@pytest.mark.parametrize(
    ("kind", "share", "version"), [("fp16", 0.51, 1), ("int8", 0.3, 2), ("int4", 0.18, 2)]
)
def test_optimize_narrows_weights(tmp_path, kind, share, version):
    model = build(LAYERS, {"x": [2, 256]}, {"first": normal(256, 128), "second": normal(128, 96)})
    inputs = {"x": normal(2, 256)}
    np.save(tmp_path / "x.npy", inputs["x"])
    report = call("optimize", save(model, tmp_path), "--weights", kind, "--input", tmp_path / "x.npy")
    assert report["bytes_after"] < share * report["bytes_before"]
    assert json.loads((tmp_path / "model.opt.json").read_text())["vkfuse"] == version
    got, want = run(tmp_path / "model.opt.json", inputs)[0]["y"], answers(model, inputs)["y"]
    error = np.linalg.norm(got - want) / np.linalg.norm(want)
    assert error < {"fp16": 1e-3, "int8": 0.02, "int4": 0.2}[kind]
    assert error / 2 < report["error_after"] < 2 * error


def test_a_tolerance_keeps_the_sensitive_layer_wider(tmp_path):
    """The first layer's large weights meet zeros, and leave no codes for those that count."""
    first, x = normal(256, 128), normal(2, 256)
    first[0], x[:, 0] = 300, 0
    model = build(LAYERS, {"x": [2, 256]}, {"first": first, "second": normal(128, 96)})
    np.save(tmp_path / "x.npy", x)
    report = call(
        "optimize", save(model, tmp_path), "--weights=int8", "--tolerance=0.03", "--input", tmp_path / "x.npy"
    )
    assert report["kept_wider"] == ["first"]
    assert report["error_after"] <= 0.03


def test_a_quantized_lstm_is_within_the_rounding_of_its_activations(tmp_path):
    d = Draw(0)
    w, r = (d.ints(-60, 60, 2, rows, 24, dtype=np.int8) for rows in (5, 6))
    units = [d.scales(2, 24) / 8, np.zeros((2, 24), np.int8), d.scales(2) / 8, np.zeros(2, np.int8)]
    operands = [Fed(d.floats(4, 1, 5)), w, r, d.floats(2, 48), None, None, None, None, *units]
    op = "com.microsoft.DynamicQuantizeLSTM"
    model, inputs = one_node(op, operands, hidden_size=6, direction="bidirectional")
    check(save(model, tmp_path), inputs, answers(model, inputs), tolerance=2e-2)


@pytest.mark.parametrize(
    "flags", [(), ("--precision=fp16",), ("--no-matrix",), ("--limits=minimal",), ("--no-fuse",)]
)
@pytest.mark.parametrize(
    ("dtype", "zero", "channels"), [(np.uint8, 37, 64), (np.int8, -128, 40), (np.int8, 0, 32)]
)
def test_quantized_layers_are_exact_and_keep_their_activations_in_bytes(
    tmp_path, flags, dtype, zero, channels
):
    """All scales are powers of two, so there is one right answer, ties included."""
    d = Draw(0)
    weights = {
        "unit": np.float32(2**-5),
        "zero": dtype(zero),
        "first": d.codes(np.int8, channels, channels, 3, 3),
        "second": d.codes(np.int8, 11, 24),
        "scales": np.exp2(d.ints(-12, -9, channels)).astype(np.float32),
        "small": np.float32(2**-8),
    }
    text = """a = QuantizeLinear(x, unit, zero) b = DequantizeLinear(a, unit, zero)
        w = DequantizeLinear<axis = 0>(first, scales) c = Conv<pads = [1, 1, 1, 1]>(b, w) s = Add(c, b)
        q = QuantizeLinear(s, unit, zero) r = DequantizeLinear(q, unit, zero)
        v = DequantizeLinear(second, small) y = MatMul(r, v)"""
    model = build(text, {"x": [1, channels, 7, 11]}, weights)
    inputs = {"x": normal(1, channels, 7, 11)}
    want = answers(model, inputs)["y"]
    got, report = run(save(model, tmp_path), inputs, *flags)
    np.testing.assert_allclose(got["y"], want, rtol=0, atol=0.02 * ("--precision=fp16" in flags))
    assert "--no-fuse" in flags or report["arena_bytes"] < 4 * inputs["x"].size


@pytest.mark.parametrize("flags", [(), ("--precision=fp16",), ("--limits=minimal",)])
@pytest.mark.parametrize(("dtype", "axis"), [(np.uint8, 0), (np.int8, 0), (np.int8, 1)])
def test_a_table_that_is_gathered_first_keeps_its_bytes(tmp_path, flags, dtype, axis):
    d = Draw(0)
    weights = {"table": d.codes(dtype, 300, 120), "unit": np.float32(0.25), "zero": dtype(7)}
    inputs = {"x": np.array([[0, 119, -1, 33]], np.float32)}
    layers = (
        f"i = Cast<to = 7>(x) rows = Gather<axis = {axis}>(table, i) y = DequantizeLinear(rows, unit, zero)"
    )
    model = build(layers, {"x": [1, 4]}, weights)
    report = check(save(model, tmp_path), inputs, answers(model, inputs), *flags, tolerance=0)
    assert report["weight_bytes"] < 1.2 * weights["table"].nbytes


@pytest.mark.parametrize("scale", [1.0, 0.1, 3.0, 1e-25, 2.0**-70])
@pytest.mark.parametrize("zero", [np.uint8(0), np.uint8(37), np.int8(-128), np.int8(5), np.int16(-301)])
@pytest.mark.parametrize("flags", [(), ("--limits=minimal",)])
def test_a_constant_quantizer_rounds_ties_and_saturates(tmp_path, scale, zero, flags):
    unit = np.float32(scale)
    ties = (np.arange(-300, 300, dtype=np.float32) + 0.5) * unit
    near = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    x = np.concatenate([ties, *near, np.float32([np.inf, -np.inf, 3e38, -3e38, 0, np.nan])])
    text = "q = QuantizeLinear(x, unit, zero) y = DequantizeLinear(q, unit, zero) c = Cast<to = 1>(q)"
    model = build(text, {"x": [x.size]}, {"unit": unit, "zero": zero}, outputs=["y", "c"])
    got, _ = run(save(model, tmp_path), {"x": x}, *flags)
    limits = np.iinfo(zero.dtype)
    with np.errstate(over="ignore"):
        codes = np.fmin(np.fmax(np.rint(x / unit) + np.float32(zero), limits.min), limits.max)
    np.testing.assert_array_equal(got["c"], codes)
    np.testing.assert_array_equal(got["y"], (codes - np.float32(zero)) * unit)


@pytest.mark.parametrize(("unit", "step", "folds"), [(0.0123, 0.37, True), (2**-4, 2.5, False)])
@pytest.mark.parametrize("activation", ["Relu", "Identity"])
def test_a_requantized_product_is_off_only_at_a_tie_of_inexact_sums(tmp_path, unit, step, folds, activation):
    d = Draw(0)
    codes, bias = d.ints(-6, 6, 128, 64).astype(np.int8), d.ints(-9, 9, 64).astype(np.float32)
    weights = {"unit": np.float32(unit), "step": np.float32(step), "codes": codes, "bias": bias}
    text = f"""a = DequantizeLinear(x, unit) w = DequantizeLinear(codes, one) p = MatMul(a, w)
        s = Add(p, bias) r = {activation}(s) y = QuantizeLinear(r, step, zero)"""
    x = d.ints(-99, 99, 200, 128).astype(np.int8)
    model = build(text, {"x": x}, weights | {"one": np.float32(1), "zero": np.int8(3)})
    path = save(model, tmp_path)
    got, _ = run(path, {"x": x})
    steps = (x.astype(float) @ codes * float(np.float32(unit)) + bias) / float(np.float32(step))
    steps = np.maximum(steps, 0) if activation == "Relu" else steps
    judged = np.abs(steps % 1 - 0.5) > 1e-4 if folds else np.ones_like(steps, bool)
    np.testing.assert_array_equal(got["y"][judged], np.clip(np.rint(steps) + 3, -128, 127)[judged])
    assert (
        "its divisor went" in json.dumps(call("optimize", path, "-o", tmp_path / "m.json", "--explain"))
    ) == folds
    call("verify", path, "--input", tmp_path / "x.npy")
