"""The structure of an ONNX file: tensors, functions, branches, and what is refused."""

import json
import shlex

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_models import build, call, check, check_import, floats, ints, normal, refusal, run, save

X = normal(2, 6)
W = normal(6, 6)
CPU = ("--device", "cpu")
FUNCTION = '<domain: "local", opset_import: ["": 11, "local": 1]>'


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "u1", "i4", "i8", "?"])
@pytest.mark.parametrize("raw", [False, True])
def test_tensor_encodings(dtype, raw, tmp_path):
    value = np.arange(-3, 9).astype(dtype).reshape(3, 4)
    model = build("y = Identity(w)", {})
    kind = helper.np_dtype_to_tensor_dtype(value.dtype)
    model.graph.initializer.append(
        helper.make_tensor("w", kind, (3, 4), value.tobytes() if raw else value, raw)
    )
    check_import(tmp_path, model, {}, value)


def sparse(indices):
    return helper.make_sparse_tensor(
        numpy_helper.from_array(floats(5, 7)), numpy_helper.from_array(indices), [2, 2]
    )


@pytest.mark.parametrize(
    ("key", "value", "want"),
    [
        ("value_int", 0, np.int64(0)),
        ("value_ints", [1, -(2**60)], ints(1, -(2**60))),
        ("value_float", 0.5, np.float32(0.5)),
        ("value_floats", [1.0, 2.5], floats(1, 2.5)),
        ("sparse_value", sparse(ints(1, 2)), floats([0, 5], [7, 0])),
        ("sparse_value", sparse(ints([0, 0], [1, 0])), floats([5, 0], [7, 0])),
    ],
)
def test_constant_forms(key, value, want, tmp_path):
    model = build("y = Identity(c)", {})
    model.graph.node.append(helper.make_node("Constant", [], ["c"], **{key: value}))
    check_import(tmp_path, model, {}, want)


def with_external_data(folder, **place):
    model = build("y = MatMul(x, w)", {"x": X}, {"w": W})
    tensor = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(tensor, **place)
    tensor.ClearField("raw_data")
    return save(model, folder)


def test_external_data_lies_beside_the_model(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "w é.bin").write_bytes(b"odd" + W.tobytes() + b"more")
    check(with_external_data(tmp_path, location="data/w é.bin", offset=3, length=W.nbytes), {"x": X}, X @ W)


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ({"location": "absent"}, "No such file"),
        ({"location": "../w"}, "leaves the model's folder"),
        ({"location": "."}, "not a regular file"),
        ({"location": "w", "offset": 2**63}, "lie outside 'w'"),
        ({"location": "w", "length": 8}, "needs 144 bytes"),
        ({"location": "pointer"}, "git lfs pull"),
    ],
)
def test_bad_external_data(place, cause, tmp_path):
    (tmp_path / "w").write_bytes(W.tobytes())
    (tmp_path / "pointer").write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 200}\n")
    message = refusal(with_external_data(tmp_path, **place))
    assert "initializer 'w'" in message and cause in message


def test_an_input_overrides_its_initializer(tmp_path):
    path = save(build("y = MatMul(x, w)", {"x": X, "w": W}, {"w": W}), tmp_path)
    call("optimize", path)
    for model in (path, tmp_path / "model.opt.json"):
        check(model, {"x": X}, X @ W)
        check(model, {"x": X, "w": -2 * W}, -2 * X @ W)


def test_old_initializers_are_plain_constants(tmp_path):
    path = save(build("y = MatMul(x, w)", {"x": X, "w": W}, {"w": W}, ir_version=3, opset=8), tmp_path)
    assert [value["name"] for value in call("dump-graph", path)["inputs"]] == ["x"]


def test_a_newer_ir_version_is_refused(tmp_path):
    check_import(tmp_path, build("y = Neg(x)", {"x": X}, ir_version=14), {"x": X}, -X)
    assert "IR version 15" in refusal(save(build("y = Neg(x)", {"x": X}, ir_version=15), tmp_path))


def test_unnamed_dimensions_are_independent(tmp_path):
    path = save(build("y = Neg(x)", {"x": [None, "?", "?", -1]}), tmp_path)
    check(path, {"x": normal(1, 2, 3, 4)}, -normal(1, 2, 3, 4), *CPU)


def test_metadata_is_kept(tmp_path):
    model = build("y = Neg(x)", {"x": X})
    helper.set_model_props(model, {"vkfuse.labels": json.dumps(list("abcdeé")), "note": "[1]"})
    call("optimize", save(model, tmp_path))
    saved = json.loads((tmp_path / "model.opt.json").read_text())
    assert saved["metadata"] == {"vkfuse.labels": list("abcdeé"), "note": "[1]"}


def test_functions_are_inlined_with_their_own_names_attributes_and_opset(tmp_path):
    functions = f"""
        {FUNCTION} Leak <slope: float = 0.5> (x, top) => (y) {{
            t = LeakyRelu<alpha: float = @slope>(x) y = Clip(t, , top) }}
        {FUNCTION} Both <a> (x) => (y, same) {{
            t = local.Leak<slope: float = @a>(x) y = ReduceSum<axes=[0]>(t) same = Identity(x) }}"""
    body = "t, u = local.Both<a=0.25>(x) v = local.Leak(u, one) y = Add(t, v)"
    model = build(body, {"x": X}, {"one": np.float32(1)}, functions=functions)
    want = np.maximum(X, X / 4).sum(0) + np.minimum(np.maximum(X, X / 2), 1)
    check_import(tmp_path, model, {"x": X}, want)


def test_runaway_functions_are_refused(tmp_path):
    def model(functions):
        return save(build("y = local.F0(x)", {"x": X}, functions=functions), tmp_path)

    assert "call itself" in refusal(model(f"{FUNCTION} F0 (x) => (y) {{ y = local.F0(x) }}"))
    doubling = [
        f"{FUNCTION} F{i} (x) => (y) {{ t = local.F{i + 1}(x) y = local.F{i + 1}(t) }}" for i in range(40)
    ]
    assert "expand to more than" in refusal(
        model(" ".join(doubling) + f"{FUNCTION} F40 (x) => (y) {{ y = Neg(x) }}")
    )


def branch(then, otherwise, condition="c", output="y"):
    return f"""{output} = If({condition}) <then_branch = a () => (float[] out) {{ {then} }},
                                           else_branch = b () => (float[] out) {{ {otherwise} }}>"""


def test_a_constant_if_reads_one_branch(tmp_path):
    body = branch("out = NonZero(x)", "k = Constant<value_float=3.0>() out = Mul(x, k)")
    check_import(tmp_path, build(body, {"x": X}, {"c": np.array(False)}), {"x": X}, 3 * X)


@pytest.mark.parametrize("batch", [1, 3])
def test_an_if_may_depend_on_a_shape(batch, tmp_path):
    # Each branch is ill-typed for the other's batch, and so is the inner condition.
    inner = "q = Squeeze(x, zero) t = Shape(q) d = Equal(t, six) " + branch(
        "out = Neg(q)", "out = Abs(q)", "d", "inner"
    )
    body = "s = Shape<end=1>(x) c = Equal(s, one) " + branch(
        inner + " out = Identity(inner)", "out = MatMul(w, x)"
    )
    weights = {"zero": ints(0), "one": ints(1), "six": ints(6), "w": normal(2, 3)}
    x = normal(batch, 6)
    want = -x[0] if batch == 1 else weights["w"] @ x
    check_import(tmp_path, build(body, {"x": ["n", 6]}, weights), {"x": x}, want)


def test_a_loop_over_constants_is_unrolled_and_one_over_data_runs(tmp_path):
    body = """
        none = SequenceEmpty<dtype=7>()
        squares, last = Loop(trips, , none, START) <body = g (i, go, list, n) => (more, longer, next) {
            more = Identity(go) next = Add(n, i) item = Mul(next, next) longer = SequenceInsert(list, item)
        }>
        at = ConcatFromSequence<axis=0, new_axis=1>(squares) y = Gather(x, at)"""
    x, weights = normal(20), {"trips": np.int64(3), "one": np.int64(1)}
    check_import(tmp_path, build(body.replace("START", "one"), {"x": x}, weights), {"x": x}, x[[1, 4, 16]])
    model = build(body.replace("START", "start"), {"x": x, "start": np.array(1)}, weights)
    check_import(tmp_path, model, {"x": x, "start": np.array(0)}, x[[0, 1, 9]])


@pytest.mark.parametrize(
    ("source", "pick"),
    [
        ("SplitToSequence<axis=1>(x, two)", np.s_[:, 4:5]),
        ("SplitToSequence<axis=-1>(x, sizes)", np.s_[:, 3:]),
        ("SplitToSequence<axis=1, keepdims=0>(x)", np.s_[:, 2]),
        ("SequenceConstruct(two, two, x)", np.s_[:]),
    ],
)
def test_an_item_of_a_sequence(source, pick, tmp_path):
    x, weights = normal(3, 5), {"two": np.int64(2), "sizes": ints(1, 2, 2)}
    check_import(
        tmp_path, build(f"s = {source} y = SequenceAt(s, two)", {"x": x}, weights), {"x": x}, x[pick]
    )


def test_weights_may_be_standardized_in_training_mode(tmp_path):
    body = """
        rows = Unsqueeze(w, front) n, mean, var = BatchNormalization<training_mode=1>(rows, gain, k, k, k)
        y = Mul(x, n)"""
    x, w, gain, k = normal(3, 7), 5 + normal(3, 7, seed=1), normal(3), normal(3, seed=1)
    want = (w - w.mean(1, keepdims=True)) / np.sqrt(w.var(1, keepdims=True) + 1e-5) * gain[:, None] + k[
        :, None
    ]
    weights = {"w": w, "front": ints(0), "gain": gain, "k": k}
    check_import(tmp_path, build(body, {"x": x}, weights), {"x": x}, (x * want)[None])
    assert "training mode" in refusal(save(build(body, {"x": x}, weights, outputs=["mean"]), tmp_path))


def test_one_refusal_lists_every_blocker_and_a_cut_that_works(tmp_path):
    body = f"""
        r = Relu(x) e = Exp(x) z1 = Det(r) z2 = Det(r) own = local.Own(r)
        half = Cast<to=17>(r) n = BatchNormalization<training_mode=1>(r, w, w, w, w) d = Dropout(r, one, yes)
        m = ReduceMax(r) c = Greater(m, one) {branch("out = Neg(e)", "out = Abs(e)", output="chosen")}
        loop = Loop(, yes) <body = g (i, go) => (more, out) {{ more = Identity(go) out = Det(e) }}>
        dead = ImageDecoder(r) y = Sum(z1, z2, own, half, n, d, chosen, loop, wide)"""
    weights = {"one": np.float32(1), "yes": np.array(True), "w": normal(6), "wide": np.zeros(2, np.complex64)}
    path = save(build(body, {"x": X}, weights), tmp_path)
    message = refusal(path)
    for line in [
        "Det: no such operator in vkfuse (3 nodes, such as 'z1')",
        "local.Own: an operator outside the standard domain",
        "Cast: type float8e4m3fn",
        "BatchNormalization: training mode",
        "Dropout: training mode",
        "initializer: type complex64",
    ]:
        assert line in message
    assert "ImageDecoder" not in message
    outputs, _ = run(path, {"x": X}, *CPU, *shlex.split(message.split("add: ")[1]))
    np.testing.assert_array_equal(outputs["r"], np.maximum(X, 0))
    np.testing.assert_allclose(outputs["e"], np.exp(X), 1e-6)


def test_every_truncation_is_refused(tmp_path):
    model = build("y = Add(x, w)", {"x": X}, {"w": normal(6)})
    del model.opset_import[1:]
    whole = model.SerializeToString()
    for size in range(len(whole)):
        (tmp_path / "cut.ONNX").write_bytes(whole[:size])
        assert "cut.ONNX: " in refusal(tmp_path / "cut.ONNX")
