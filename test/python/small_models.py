"""ONNX files from their text form."""

import subprocess
import sys

import numpy as np
import onnx

RANDOM = np.random.default_rng(3)
W = RANDOM.normal(size=(8, 8)).astype(np.float32)


def model(text, opset=18, **constants):
    proto = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> {text}')
    for name, value in constants.items():
        proto.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return proto.SerializeToString()


def layer():
    return model("g (float[n, 8] x) => (float[n, 8] y) { [first] p = MatMul(x, w) y = Relu(p) }", w=W)


def layer_answer(x):
    return np.maximum(np.asarray(x, np.float64) @ W, 0)


def overflowing():
    """In halves, the first product is infinite. The true answer is 4 * x."""
    text = "g (float[64, 64] x) => (float[64, 64] y) { [up] a = MatMul(x, u) b = Relu(a) y = MatMul(b, v) }"
    return model(text, u=np.eye(64, dtype=np.float32) * 4096, v=np.eye(64, dtype=np.float32) / 1024)


def rows(count):
    return RANDOM.normal(size=(count, 8)).astype(np.float32)


def assert_close(got, want):
    assert got.shape == want.shape
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4)


def python(code, **options):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=300, **options
    )
