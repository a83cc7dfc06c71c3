"""Runs a model through vkfuse and through ONNX Runtime, and compares."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx_models import check, declare, save

DOMAINS = {"": 21, "com.microsoft": 1, "ai.onnx.ml": 3}


class Draw:
    """Seeded choices and tensors."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def size(self, least=1, most=5):
        return int(self.random.integers(least, most + 1))

    def flag(self):
        return self.size(0, 1)

    def one_of(self, *choices):
        return choices[self.size(0, len(choices) - 1)]

    def maybe(self, value):
        return value if self.flag() else None

    def floats(self, *shape, scale=1.0):
        return np.asarray(scale * self.random.standard_normal(shape), np.float32)

    def scales(self, *shape):
        return np.asarray(self.random.uniform(0.01, 0.1, shape), np.float32)

    def ints(self, least, most, *shape, dtype=np.int64):
        return np.asarray(self.random.integers(least, most, shape, endpoint=True), dtype)

    def codes(self, dtype, *shape):
        return self.ints(np.iinfo(dtype).min, np.iinfo(dtype).max, *shape, dtype=dtype)


class Fed:
    """An operand that is an input of the model. The others are its weights."""

    def __init__(self, value):
        self.value = value


def one_node(op, operands, outputs=1, opset=21, **attrs):
    """The model and its inputs. An operand or an attribute that is None is left out."""
    domain, _, name = op.rpartition(".")
    names = ["" if operand is None else f"in{i}" for i, operand in enumerate(operands)]
    while not names[-1]:
        names.pop()
    named = dict(zip(names, operands, strict=False))
    inputs = {key: one.value for key, one in named.items() if isinstance(one, Fed)}
    weights = [
        numpy_helper.from_array(np.asarray(one), key)
        for key, one in named.items()
        if key and key not in inputs
    ]
    results = [f"out{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
    given = {key: value for key, value in attrs.items() if value is not None}
    graph = helper.make_graph(
        [helper.make_node(name, names, results, domain=domain, **given)],
        name,
        [declare(key, value) for key, value in inputs.items()],
        [onnx.ValueInfoProto(name=result) for result in results if result],
        weights,
    )
    opsets = [helper.make_opsetid(*pair) for pair in (DOMAINS | {"": opset}).items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), inputs


def answers(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return dict(zip((output.name for output in model.graph.output), session.run(None, inputs), strict=True))


def agree(folder, model, inputs, want=None, *, on_device=True):
    """On the interpreter and on the device."""
    want = want or answers(model, inputs)
    path = save(model, folder)
    check(path, inputs, want, "--device", "cpu")
    return check(path, inputs, want, *(["--require-gpu"] if on_device else []))
