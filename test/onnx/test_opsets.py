"""An operator means what the file's opset says, not what the newest one does."""

import numpy as np
import numpy_ops as ops
import pytest
from onnx_models import build, check_import, floats, ints, normal, refusal, save

X = normal(2, 4, 3, 5)
PER_POSITION = {"s": normal(4, 3, 5), "b": normal(4, 3, 5, seed=1), "m": normal(4, 3, 5, seed=2)}
PER_GROUP = {"s": floats(2, -3), "b": floats(1, 5)}
GROUPED = ops.standardize(X.reshape(2, 2, -1), -1) * floats([2], [-3]) + floats([1], [5])
STRETCHED = np.apply_along_axis(lambda row: np.interp(np.arange(10) / 2, np.arange(5), row), 3, X)
CENTRE = np.zeros((2, 1, 1, 2), np.float32)

# The opset, the nodes, the answer and the weights.
CASES = [
    (1, "y = Relu<consumed_inputs=[0]>(x)", np.maximum(X, 0), {}),
    (1, "y = Concat(x, x)", np.concatenate([X, X], 1), {}),
    (4, "y = Reshape<shape=[0, -1]>(x)", X.reshape(2, -1), {}),
    (6, "y = Add<broadcast=1>(x, k)", X + normal(5), {"k": normal(5)}),
    (7, "y = Clip<max=0.25>(x)", np.minimum(X, 0.25), {}),
    (7, "d, y = Dropout<ratio=0.9>(x)", np.ones_like(X), {}),
    (10, "d, y = Dropout<ratio=0.9>(x)", np.ones(X.shape, bool), {}),
    (7, "y = Pad<pads=[0, 0, 1, 0, 0, 0, 2, 3], value=1.5>(x)", ops.pad(X, 1, 0, 2, 3, 1.5), {}),
    (9, "y = Slice<starts=[1, -3], ends=[9, -1], axes=[1, 3]>(x)", X[:, 1:, :, -3:-1], {}),
    (11, "a, y = Split<axis=3, split=[1, 4]>(x)", X[..., 1:], {}),
    (13, "a, y = Split<axis=1>(x)", X[:, 2:], {}),
    (11, "u = Unsqueeze<axes=[0, -1]>(x) y = Squeeze<axes=[0]>(u)", X[..., None], {}),
    (9, "y, i = TopK<k=2, axis=1>(x)", -np.sort(-X, 1)[:, :2], {}),
    (11, "y = ReduceSum<axes=[1], keepdims=0>(x)", X.sum(1), {}),
    (17, "y = ReduceL1<axes=[-1, 0]>(x)", np.abs(X).sum((0, 3), keepdims=True), {}),
    (12, "y = Softmax<axis=0>(x)", ops.softmax(X, None), {}),
    (12, "y = Softmax<axis=3>(x)", ops.softmax(X), {}),
    (12, "y = LogSoftmax<axis=-2>(x)", np.log(ops.softmax(X, (2, 3))), {}),
    (13, "y = Softmax<axis=1>(x)", ops.softmax(X, 1), {}),
    (18, "y = GroupNormalization<num_groups=2>(x, s, b)", GROUPED.reshape(X.shape), PER_GROUP),
    (
        7,
        "y = BatchNormalization<spatial=0, epsilon=3.0>(x, s, b, m, v)",
        (X - PER_POSITION["m"]) / 2 * PER_POSITION["s"] + PER_POSITION["b"],
        {**PER_POSITION, "v": np.ones((4, 3, 5), np.float32)},
    ),
    (7, "y = Upsample<scales=[1.0, 1.0, 1.0, 1.5]>(x)", X[..., [0, 0, 1, 2, 2, 3, 4]], {}),
    (9, 'y = Upsample<mode="linear">(x, s)', STRETCHED, {"s": floats(1, 1, 1, 2)}),
    (10, 'y = Resize<mode="linear">(x, s)', STRETCHED, {"s": floats(1, 1, 1, 2)}),
    (10, "y = Resize(x, s)", X[:, :, [0, 0, 1, 2]][..., [0, 2, 4]], {"s": floats(1, 1, 1.5, 0.6)}),
    (11, "y = Resize(x, none, none, n)", X.repeat(2, 3), {"none": floats(), "n": ints(2, 4, 3, 10)}),
    (16, 'y = GridSample<mode="bilinear">(x, grid)', X[:, :, 1:2, 2:3], {"grid": CENTRE}),
    (24, 'y = Cast<to=6, saturate=0, round_mode="up">(x)', X.astype(np.int32), {}),
]


@pytest.mark.parametrize(("opset", "body", "want", "weights"), CASES, ids=[f"{c[0]} {c[1]}" for c in CASES])
def test_meaning_at_opset(opset, body, want, weights, tmp_path):
    check_import(tmp_path, build(body, {"x": ["batch", 4, 3, 5]}, weights, opset=opset), {"x": X}, want)


@pytest.mark.parametrize(
    ("opset", "body", "cause"),
    [
        (6, "y = Add<broadcast=1, axis=1>(x, x)", "Add: broadcasting along an axis"),
        (6, "y = PRelu(x, x)", "PRelu: its form in an opset this old"),
        (6, "y = Dropout(x)", "Dropout: training mode"),
        (24, "y = Attention<softcap=2.0, is_causal=1>(x, x, x)", "the order of softcap and mask"),
        (999, "y = Relu(x)", "opset 999"),
    ],
)
def test_other_meanings_are_refused(opset, body, cause, tmp_path):
    assert cause in refusal(save(build(body, {"x": X}, opset=opset), tmp_path))
