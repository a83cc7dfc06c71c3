"""Builds small ONNX models from ONNX's text syntax, and runs them through the command line."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

VKFUSE = os.environ.get("VKFUSE", str(Path(__file__).resolve().parents[2] / "build" / "vkfuse"))


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def declare(name, value):
    """`value` is an array, or the shape of a float32 tensor."""
    if isinstance(value, list):
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, value)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)


def build(body, inputs, weights=None, *, outputs=("y",), opset=17, ir_version=9, functions=""):
    header = f'<ir_version: {ir_version}, opset_import: ["": {opset}, "local": 1]>'
    model = onnx.parser.parse_model(f"{header} model () => () {{ {body} }} {functions}")
    model.graph.input.extend(declare(name, value) for name, value in inputs.items())
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(v), k) for k, v in (weights or {}).items()
    )
    return model


def save(model, folder):
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def call(*words, status=0):
    done = subprocess.run([VKFUSE, *map(str, words), "--json"], capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout)


def refusal(path, *flags):
    return call("run", path, "--device", "cpu", *flags, status=2)["error"]["message"]


def run(path, inputs, *flags):
    """Returns the outputs by name, and the report."""
    for name, value in inputs.items():
        np.save(path.parent / f"{name}.npy", value)
        flags += ("--input", f"{name}={path.parent / name}.npy")
    report = call("run", path, "--output-dir", path.parent / "out", *flags)
    return {output["name"]: np.load(output["file"]) for output in report["outputs"]}, report


def check(path, inputs, want, *flags, tolerance=1e-4):
    """`want` is the output "y", or a dictionary of outputs. Floats are compared at their largest scale."""
    got, report = run(path, inputs, *flags)
    for name, expected in (want if isinstance(want, dict) else {"y": want}).items():
        expected = np.asarray(expected)
        assert got[name].shape == expected.shape, (name, flags)
        if expected.dtype.kind == "f":
            scale = np.abs(expected).max(initial=1e-6)
            assert got[name].dtype.kind == "f"
            np.testing.assert_allclose(got[name], expected, tolerance, tolerance * scale, err_msg=str(flags))
        else:
            np.testing.assert_array_equal(got[name], expected, strict=True, err_msg=str(flags))
    return report


def check_import(folder, model, inputs, want):
    """On the CPU, as loaded and from the file that `optimize` saves."""
    path = save(model, folder)
    check(path, inputs, want, "--device", "cpu")
    shapes = [
        f"--shape={name}={'x'.join(map(str, value.shape))}" for name, value in inputs.items() if value.ndim
    ]
    call("optimize", path, *shapes)
    check(folder / "model.opt.json", inputs, want, "--device", "cpu")
