"""Branches, loops, random numbers, and sizes that the data decides."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from against_runtime import Draw, Fed, agree, answers, one_node
from onnx_models import build, call, check, floats, ints, normal, refusal, run, save

DOUBLING = """
    y, steps = Loop(most, go, x)
    <body = step (int64 i, bool c, float[3] v) => (bool on, float[3] n, float[3] s) {
        n = MatMul(v, w)
        s = Neg(n)
        top = ReduceMax<keepdims = 0>(n)
        on = Less(top, limit)
    }>
"""
SELECTING = """
    scores = MatMul(x, w)
    kept = Greater(scores, zero)
    places = NonZero(kept)
    tuples = Transpose(places)
    picked = GatherND(scores, tuples)
    column = Unsqueeze(picked, one)
    y = MatMul(column, row)
"""


def doubling(most, limit):
    weights = {"w": 2 * np.eye(3, dtype=np.float32), "go": True, "most": most, "limit": np.float32(limit)}
    return build(DOUBLING, {"x": [3]}, weights, outputs=("y", "steps"))


def selecting():
    weights = {"w": abs(normal(4, 5)), "zero": floats(0), "one": ints(1), "row": normal(1, 6)}
    return build(SELECTING, {"x": [3, 4]}, weights)


@pytest.mark.parametrize(("most", "limit"), [(0, 9), (2, 99), (50, 99)])
def test_a_loop_ends_by_its_count_or_its_data(tmp_path, most, limit):
    report = agree(tmp_path, doubling(most, limit), {"x": floats(1, 2, 3)}, on_device=False)
    assert report["compilations"] == min(most, 1)


def test_a_loop_that_never_ends_stops_at_the_timeout(tmp_path):
    body = """y = Loop("", go, x) <body = step (int64 i, bool c, float[3] v) => (bool on, float[3] n) {
        n = Neg(v)
        on = Identity(c)
    }>"""
    assert "has not ended" in refusal(save(build(body, {"x": [3]}, {"go": True}), tmp_path), "--timeout=0.2")


@pytest.mark.parametrize("x", [normal(3, 4), -abs(normal(3, 4))], ids=["some", "none"])
def test_products_stay_on_the_device_around_a_selection(tmp_path, x):
    agree(tmp_path, selecting(), {"x": x}, on_device=False)
    kernels = run(tmp_path / "model.onnx", {"x": x}, "--profile")[1]["profile"]["kernels"]
    assert sum("mat_mul" in kernel["name"] for kernel in kernels) == (2 if (x > 0).any() else 1)
    assert "non_zero" in call("run", tmp_path / "model.onnx", "--require-gpu", status=2)["error"]["message"]


def test_every_command_sees_into_the_stages(tmp_path):
    path, inputs = save(selecting(), tmp_path), {"x": normal(3, 4)}
    want = answers(selecting(), inputs)
    np.save(tmp_path / "x.npy", inputs["x"])
    np.save(tmp_path / "y.npy", want["y"])
    given = ("--input", tmp_path / "x.npy")
    checks = call("verify", path, *given, "--expect", tmp_path / "y.npy")["checks"]
    assert {one["name"][:7] for one in checks if one["kind"] == "kernel"} == {"stage 1", "stage 2"}
    assert call("tune", path, *given, "--budget=1", "-o", tmp_path / "tuning.json")["kernels"]
    assert "non_zero" in call("dump-graph", path, *given, "--profile", "--format=html")["text"]
    call("optimize", path)
    assert json.loads((tmp_path / "model.opt.json").read_text())["vkfuse"] == 2
    check(tmp_path / "model.opt.json", inputs, want)


def test_a_branch_that_is_not_taken_need_not_fit(tmp_path):
    body = """
        total = ReduceSum<keepdims = 0>(x)
        positive = Greater(total, zero)
        y = If(positive) <then_branch = a () => (float[] t) { t = Relu(x) },
                          else_branch = b () => (float[] e) { e = MatMul(x, w) }>
    """
    path = save(build(body, {"x": [2, 3]}, {"zero": np.float32(0), "w": normal(7, 7)}), tmp_path)
    check(path, {"x": abs(normal(2, 3))}, abs(normal(2, 3)))
    np.save(tmp_path / "x.npy", -abs(normal(2, 3)))
    assert "cannot multiply" in refusal(path, "--input", tmp_path / "x.npy")


def test_a_size_from_the_data_has_a_limit(tmp_path):
    body = "n = ReduceSum<keepdims = 0>(x) y = Range(zero, n, one)"
    path = save(build(body, {"x": ints(1, 2)}, {"zero": 0, "one": 1}), tmp_path)
    check(path, {"x": ints(1, 2)}, ints(0, 1, 2))
    np.save(tmp_path / "x.npy", ints(1 << 33, 1))
    assert "the limit is" in refusal(path, "--input", tmp_path / "x.npy")


def test_random_numbers_follow_the_seed(tmp_path):
    path = save(build("y = RandomNormalLike<mean = 3.0, scale = 2.0>(x)", {"x": [20000]}), tmp_path)
    flags = (("--seed=1",), ("--seed=1", "--repeat=3"), ("--seed=2",))
    first, again, other = (run(path, {"x": normal(20000)}, *given)[0]["y"] for given in flags)
    assert (first == again).all()
    assert abs(np.corrcoef(first, other)[0, 1]) < 0.05
    np.testing.assert_allclose([first.mean(), first.std()], [3, 2], atol=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_non_max_suppression(tmp_path, seed):
    d = Draw(seed)
    operands = [Fed(d.floats(2, 30, 4).round(1)), Fed(d.floats(2, 3, 30).round(1)), ints(d.size(0, 12))]
    operands += [floats(d.one_of(0, 0.3)), d.maybe(floats(0.2))]
    agree(tmp_path, *one_node("NonMaxSuppression", operands), on_device=False)


def test_a_recurrence_serves_many_lengths_and_carries_its_state(tmp_path):
    body = """ys, h = GRU<hidden_size = 6, direction = "bidirectional">(x, w, r, "", "", h0) y = Neg(ys)"""
    weights = {"w": normal(2, 18, 3), "r": normal(2, 18, 6)}
    model = build(body, {"x": ["steps", 1, 3], "h0": [2, 1, 6]}, weights, outputs=("y", "h"))
    (tmp_path / "x").mkdir()
    steps = [normal(length, 1, 3) for length in (5, 9, 7, 12, 3, 11)]
    for i, x in enumerate(steps):
        np.save(tmp_path / "x" / f"{i}.npy", x)
    flags = ("--input", tmp_path / "x", "--carry=h=h0", "--output-dir", tmp_path / "out")
    report = call("run", save(model, tmp_path), *flags)
    assert report["compilations"] <= 3
    assert not report["pinned"]
    state = np.zeros((2, 1, 6), np.float32)
    for x, result in zip(steps, report["results"], strict=True):
        y, state = answers(model, {"x": x, "h0": state}).values()
        np.testing.assert_allclose(np.load(result["outputs"][0]["file"]), y, atol=1e-4)


def test_a_graph_of_format_2_opens(tmp_path):
    path = Path(shutil.copy(Path(__file__).parent / "samples" / "version2.json", tmp_path))
    check(path, {"x": floats(4, 2)}, np.array([-8, 8], np.int16))
