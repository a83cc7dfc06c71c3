import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime as ort
import pytest
import vkfuse.provider
from small_models import W, assert_close, layer, layer_answer, model, overflowing, rows

HERE = Path(__file__).resolve().parent


def compare(proto, *feeds, **options):
    """Checks the answers against the CPU provider's. Returns how many pieces ran, and the other operators."""
    profiled = ort.SessionOptions()
    profiled.enable_profiling = True
    ours, theirs = vkfuse.provider.InferenceSession(proto, profiled, **options), ort.InferenceSession(proto)
    for feed in feeds:
        for got, want in zip(ours.run(None, feed), theirs.run(None, feed), strict=True):
            assert got.dtype == want.dtype
            assert_close(got, want) if got.dtype.kind == "f" else np.testing.assert_array_equal(got, want)
    events = [event for event in json.loads(Path(ours.end_profiling()).read_text()) if event["cat"] == "Node"]
    pieces = {event["name"] for event in events if event["args"]["provider"] == vkfuse.provider.get_ep_name()}
    return len(pieces), {event["args"]["op_name"] for event in events if event["name"] not in pieces}


def test_the_plug_in_convention():
    ort.register_execution_provider_library("by hand", vkfuse.provider.get_library_path())
    devices = [device for device in ort.get_ep_devices() if device.ep_name == vkfuse.provider.get_ep_name()]
    options = ort.SessionOptions()
    given = {"precision": "fp16", "require-gpu": "True", "disable_pass": "fuse,merge_views"}
    options.add_provider_for_devices(devices[:1], given)
    session = ort.InferenceSession(layer(), options)
    assert session.get_providers()[0] == vkfuse.provider.get_ep_name()
    x = rows(2)
    assert_close(session.run(None, {"x": x})[0], layer_answer(x))


def test_shapes_and_ranks_vary_within_one_piece():
    text = "g (float[] x) => (float[] y) { s = Shape(x) p = MatMul(x, w) f = Flatten(p) y = Reshape(f, s) }"
    feeds = [{"x": x} for x in (rows(1), rows(5), rows(6).reshape(2, 3, 8), rows(1))]
    assert compare(model(text, w=W), *feeds) == (1, set())


def test_what_it_cannot_run_is_left_between_the_fewest_pieces():
    text = """g (float[n, 8] x, string[1] s) => (float[n, 8] y, int64[2, k] i, string[1] t) {
        a = MatMul(x, w) b = MatMul(a, w) top = Compress<axis=1>(a, every) low = Compress<axis=1>(b, every)
        c = MatMul(top, w) d = MatMul(low, w) y = Add(c, d) i = NonZero(y) t = Identity(s) }"""
    feed = {"x": rows(3), "s": np.array(["猫"], object)}
    assert compare(model(text, w=W / 3, every=[True] * 8), feed) == (2, {"Compress", "NonZero", "Identity"})


def test_a_shape_that_follows_the_data_is_left():
    text = "g (float[4, 8] x, int64[1] n) => (float[k, 8] y) { p = MatMul(x, w) y = Slice(p, zero, n) }"
    feeds = [{"x": rows(4), "n": np.int64([n])} for n in range(4)]
    assert compare(model(text, w=W, zero=[0]), *feeds) == (1, {"Slice"})


def test_the_bodies_of_branches_and_loops_are_claimed():
    text = """g (float[n, 8] x, bool c, int64 trips) => (float[n, 8] y, float[n, 8] z) {
        y = If(c) <then_branch = a () => (float[n, 8] p) { p = MatMul(x, w) },
                   else_branch = b () => (float[n, 8] q) { q = Neg(x) }>
        z = Loop(trips, , y) <body = l (int64 i, bool go, float[n, 8] v) => (bool on, float[n, 8] u) {
            on = Identity(go) m = MatMul(v, w) u = Tanh(m) }> }"""
    feeds = [{"x": rows(2), "c": np.array(c), "trips": np.array(3)} for c in (True, False)]
    assert compare(model(text, w=W), *feeds) == (2, {"If", "Loop", "Neg"})


def test_an_initializer_may_be_overridden():
    proto = model("g (float[n, 8] x, float[8, 8] w) => (float[n, 8] y) { y = MatMul(x, w) }", w=W)
    assert compare(proto, {"x": rows(2)}, {"x": rows(2), "w": rows(8)}) == (1, set())


def test_what_only_a_run_refuses_goes_back_to_onnx_runtime(capfd):
    proto = model("g (float[] x) => (float[] y) { y = MatMul(x, w) }", w=W)
    feed = {"x": rows(2).reshape((1,) * 20 + (2, 8))}
    assert compare(proto, feed, {"x": rows(2)}) == (1, set())
    assert "leaving a piece to the CPU" in capfd.readouterr().err
    with pytest.raises(Exception, match="rank 22"):
        vkfuse.provider.InferenceSession(proto, require_gpu=True).run(None, feed)


@pytest.mark.parametrize("is_pinned", [False, True])
def test_shapes_that_never_repeat_stop_compiling(capfd, is_pinned):
    nodes = f"p = MatMul(x, w) y = CumSum<reverse={is_pinned:d}>(p, zero)"
    proto = model(f"g (float[n, 8] x) => (float[n, 8] y) {{ {nodes} }}", w=W, zero=0)
    options = ort.SessionOptions()
    options.log_severity_level = 1
    session, plain = vkfuse.provider.InferenceSession(proto, options), ort.InferenceSession(proto)
    for count in range(32, 8, -1):
        feed = {"x": rows(count)}
        assert_close(session.run(None, feed)[0], plain.run(None, feed)[0])
    log = capfd.readouterr().err
    assert log.count("] compiled ") == (8 if is_pinned else 3)
    assert log.count("the shapes keep changing") == is_pinned


def test_options_act_and_do_not_linger():
    shared = ort.SessionOptions()
    x = {"x": np.full((64, 64), 1 + 2**-13, np.float32)}

    def first(**options):
        return vkfuse.provider.InferenceSession(overflowing(), shared, **options).run(None, x)[0][0, 0]

    exact = 4 * x["x"][0, 0]
    assert [first(precision="fp16"), first(), first(precision="fp16", keep_fp32="mat_mul")] == [
        4,
        exact,
        exact,
    ]
    assert compare(overflowing(), {"x": np.full((64, 64), 32, np.float32)}, precision="fp16") == (1, set())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"precison": "fp16"}, "did you mean 'precision'"),
        ({"precision": "fp8"}, "fp32 or fp16"),
        ({"keep_fp32": "frist"}, "did you mean 'first'"),
        ({"shape": {"x": (2, 7)}}, "cannot be"),
        ({"device": "no such card"}, "no such card"),
        ({"require_gpu": True}, "NonZero"),
    ],
)
def test_a_bad_option_is_an_error_and_no_quiet_fall_back(options, words):
    proto = model("g (float[n, 8] x) => (int64[2, k] y) { [first] p = MatMul(x, w) y = NonZero(p) }", w=W)
    with pytest.raises(Exception, match=words):
        vkfuse.provider.InferenceSession(proto, **options)


def test_threads_share_a_session():
    session = vkfuse.provider.InferenceSession(layer(), providers=["CPUExecutionProvider"])
    assert session.get_providers()[0] == vkfuse.provider.get_ep_name()
    inputs = [rows(1 + i % 3) for i in range(200)]
    with ThreadPoolExecutor(6) as pool:
        for x, (y,) in zip(inputs, pool.map(lambda x: session.run(None, {"x": x}), inputs), strict=True):
            assert_close(y, layer_answer(x))


def test_it_works_from_cpp():
    (runtime,) = Path(ort.__file__).parent.glob("capi/libonnxruntime.so.*")
    Path("libonnxruntime.so.1").symlink_to(runtime)
    headers = HERE.parents[1] / ".deps/wheel/include/onnxruntime/core/session"
    subprocess.run(
        ["c++", HERE / "provider_user.cpp", f"-I{headers}", runtime, "-Wl,-rpath,$ORIGIN"], check=True
    )
    Path("layer.onnx").write_bytes(layer())
    printed = subprocess.check_output(["./a.out", vkfuse.provider.get_library_path(), "layer.onnx"])
    assert_close(np.array(printed.split(), float), layer_answer(np.ones(8)))
