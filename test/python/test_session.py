import logging
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import vkfuse
from PIL import Image
from small_models import W, assert_close, layer, layer_answer, model, overflowing, python, rows


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def misaligned(x):
    return np.frombuffer(b"_" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


FORMS = {
    "dense": lambda x: x,
    "columns first": np.asfortranarray,
    "backwards": lambda x: x[::-1, ::-1],
    "every other": lambda x: x[::2],
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
    "big-endian": lambda x: x.astype(">f4"),
    "double": lambda x: x.astype(np.float64),
    "half": lambda x: x.astype(np.float16),
    "short": lambda x: (x * 9).astype(np.int16),
    "list": lambda x: x.tolist(),
    "misaligned": misaligned,
    "empty": lambda x: x[:0],
}


def test_any_form_of_an_array_gives_its_own_answer():
    session = vkfuse.Session(layer())
    for form in FORMS.values():
        x = form(rows(4))
        assert_close(session.run({"x": x})["y"], layer_answer(x))
    x = rows(8).T
    assert_close(session.run({"x": OnlyDlpack(x)})["y"], layer_answer(x))


def test_outputs_keep_their_order_and_types():
    text = """g (float[2] x) => (bool[2] z, int64 i, float16[2] h, float[2] x, float[2] k) {
        z = Less(x, k) i = ArgMax<keepdims=0>(x) h = Cast<to=10>(x) }"""
    session = vkfuse.Session(model(text, k=np.float32([2, 2])))
    x = np.float32([1, 3])
    for _ in range(4):
        outputs = session.run(x)
        assert [(name, y.dtype.name, y.tolist()) for name, y in outputs.items()] == [
            ("z", "bool", [True, False]),
            ("i", "int64", 1),
            ("h", "float16", [1, 3]),
            ("x", "float32", [1, 3]),
            ("k", "float32", [2, 2]),
        ]
        for y in outputs.values():
            y[...] = 0
    assert session.outputs[0] == ("z", np.bool_, (2,))


def test_a_later_run_never_changes_an_output_that_is_still_held():
    session = vkfuse.Session(layer())
    inputs = [rows(2) for _ in range(6)]
    views = [session.run(x)["y"][1:] for x in inputs]
    y = want = inputs[0]
    for _ in range(4):
        y, want = session.run(y)["y"], layer_answer(want)
    del session
    assert_close(y, want)
    for x, view in zip(inputs, views, strict=True):
        assert_close(view, layer_answer(x)[1:])


@pytest.mark.parametrize("device", ["0", "cpu"])
def test_an_input_that_decides_a_shape_is_not_borrowed(device):
    text = "g (float[4] x, int64[2] s) => (float[a, b] y, int64[2] t) { y = Reshape(x, s) t = Neg(s) }"
    session = vkfuse.Session(model(text), device=device)
    first = np.int64([1, 4])
    session.run({"x": np.zeros(4), "s": first})
    first[:] = 9
    assert session.run({"x": np.zeros(4), "s": np.int64([1, 4])})["t"].tolist() == [-1, -4]


def test_shapes_compile_once_and_keywords_are_the_flags():
    session = vkfuse.Session(layer())
    assert session.inputs == [("x", np.float32, ("n", 8))]
    assert (session.outputs, session.compilations) == ([("y", None, None)], 0)
    for count in (1, 3, 1, 3):
        session.run(rows(count))
    assert session.compilations == 2

    Path("猫.onnx").write_bytes(layer())
    for shape in ({"n": 5}, {"x": np.array([5, 8])}, (5, 8), "x=5x8"):
        bound = vkfuse.Session(
            Path("猫.onnx"),
            shape=shape,
            cut_at="p",
            no_fuse=True,
            keep_fp32=["first"],
            cache_dir=Path("c"),
            tuning=None,
        )
        assert (bound.outputs, bound.compilations) == ([("p", np.float32, (5, 8))], 1)
    x = rows(5)
    assert_close(bound.run(x)["p"], x @ W)
    assert Path("c/shaders").is_dir()


@pytest.mark.parametrize(
    ("options", "inputs", "words"),
    [
        ({"keep_fp3": "a"}, None, "did you mean 'keep_fp32'"),
        ({"precision": "fp8"}, None, "fp32 or fp16"),
        ({"precision": ["fp16", "fp32"]}, None, "takes one value"),
        ({"cache_limit": -1}, None, "cache_limit is a number"),
        ({"cut_at": "q"}, None, "cut_at"),
        ({}, {}, 'run({"x": array})'),
        ({}, {"z": rows(1)}, "no input 'z'"),
        ({}, {"x": np.zeros((2, 7))}, "float32[n,8]"),
        ({}, {"x": np.zeros((2, 8), np.uint8)}, "scaling"),
        ({}, {"x": np.zeros((2, 8), complex)}, "complex128"),
        ({}, {"x": np.ma.masked_less(rows(9), 0)}, "masked"),
        ({}, {"x": [[1], [1, 2]]}, "not an array"),
        ({}, {"x": None}, "object"),
        ({}, None, 'shape="x=1x8"'),
    ],
)
def test_errors_speak_of_keywords(options, inputs, words):
    with pytest.raises(vkfuse.Error) as raised:
        vkfuse.Session(layer(), **options).verify(inputs)
    assert words in str(raised.value)
    assert "--" not in str(raised.value)


def test_a_range_compiles_at_the_start():
    for shape in ({"n": (1, 20)}, {"x": ((1, 20), 8)}):
        session = vkfuse.Session(layer(), shape=shape)
        at_start = session.compilations
        for count in (1, 20, 7):
            x = rows(count)
            assert_close(session.run(x)["y"], layer_answer(x))
        assert session.compilations == at_start > 0


def test_state_can_be_read_set_and_reset():
    text = """g (float[1, s] x, float[1, old] past) => (float y, float[1, all] present) {
        present = Concat<axis=1>(past, x) y = ReduceSum<keepdims=0>(present) }"""
    session = vkfuse.Session(model(text), carry={"present": "past"})
    assert (session.state, [output.name for output in session.outputs]) == ({}, ["y"])
    assert [session.run(x) for x in ([[1, 2]], [[3]], [[4]])] == [{"y": 3}, {"y": 6}, {"y": 10}]
    saved = session.state
    assert session.run([[5]]) == {"y": 15}
    assert saved["past"].tolist() == [[1, 2, 3, 4]]
    session.state = saved
    assert session.run([[7]]) == {"y": 17}
    session.reset()
    assert session.run([[7]]) == {"y": 7}
    with pytest.raises(vkfuse.Error, match="not an input that is carried"):
        session.state = {"x": [[1]]}


def test_the_data_may_decide_an_outputs_size():
    session = vkfuse.Session(model("g (float[4] x) => (int64[1, n] y) { r = Relu(x) y = NonZero(r) }"))
    results = [session.run(np.float32(x))["y"] for x in ([1, -1, 2, 0], [0, 0, 0, -1], [0, 3, 0, 0])]
    assert [result.tolist() for result in results] == [[[0, 2]], [[]], [[1]]]
    assert session.verify(np.float32([1, -1, 2, 0]))["passed"]


def test_errors_have_a_kind():
    blocked = model("g (float[9, 9] x) => (float y) { r = Relu(x) y = Det(r) }")
    for given, kind in ((blocked, "unsupported"), (layer()[:-9], "invalid"), (7, "usage")):
        with pytest.raises(vkfuse.Error) as raised:
            vkfuse.Session(given)
        assert pickle.loads(pickle.dumps(raised.value)).kind == kind


def test_warnings_and_logs_are_pythons(caplog, capfd):
    with pytest.warns(vkfuse.VkfuseWarning, match="on the CPU") as caught:
        vkfuse.Session(model("g (double[3] x) => (double[3] y) { y = Exp(x) }"))
    assert caught[0].filename == __file__
    session = vkfuse.Session(overflowing(), precision="fp16")
    with caplog.at_level(logging.INFO, "vkfuse"):
        assert_close(session.run(np.full((64, 64), 32.0))["y"], np.full((64, 64), 128))
    assert session.promoted
    assert "overflowed" in caplog.text
    assert "converted float64" in caplog.text
    assert capfd.readouterr() == ("", "")


def test_profile_and_verify():
    session = vkfuse.Session(layer())
    x = rows(3)
    assert "first" in session.profile(x)["kernels"][0]["nodes"]
    assert session.verify(x, expect={"y": layer_answer(x)})["passed"]
    assert session.verify(x, expect={"y": layer_answer(x) + 1})["first_difference"]["kind"] == "expected"
    assert vkfuse.Session(layer(), shape={"n": 2}).verify()["random_inputs"]


def test_a_picture_comes_with_its_place():
    session = vkfuse.Session(model("g (float[1, 3, 8, 8] x) => (float[1, 3, 8, 8] y) { y = Neg(x) }"))
    Image.new("RGB", (32, 16), (255, 0, 0)).save("red.png")
    picture = session.read_picture("red.png", fit="letterbox", pad="black", mean=np.full(3, 0.5), std=0.5)
    assert picture[1:] == ((32, 16), (0.25, 0.25), (0, 2))
    assert picture.array[0, 0, :, 0].tolist() == [-1, -1, 1, 1, 1, 1, -1, -1]
    assert_close(session.preprocess("red.png", preset="imagenet")[0, 0], np.full((8, 8), (1 - 0.485) / 0.229))
    with pytest.raises(vkfuse.Error, match="did you mean 'resize'"):
        session.preprocess("red.png", resise=9)


def test_threads_share_a_session_and_a_device():
    shared = vkfuse.Session(layer())

    def work(number):
        session, x = shared if number % 2 else vkfuse.Session(layer()), rows(1 + number % 6)
        for _ in range(20):
            assert_close(session.run(x)["y"], layer_answer(x))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(24)))


def slow_to_compile():
    sizes = range(17, 617)
    nodes = " ".join(f"v{n + 1} = MatMul(v{n}, w{n})" for n in sizes).replace(" = MatMul", "p = MatMul")
    nodes += " " + " ".join(f"v{n + 1} = Tanh(v{n + 1}p)" for n in sizes)
    weights = {f"w{n}": np.ones((n % 97 + 1, (n + 1) % 97 + 1), np.float32) * n for n in sizes}
    return model(f"g (float[n, 18] v17) => (float[n, k] v617) {{ {nodes} }}", **weights)


def test_other_threads_go_on_during_a_run():
    session = vkfuse.Session(layer(), no_cache=True)
    worker = threading.Thread(target=session.run, args=(rows(50000),))
    worker.start()
    turns = 0
    while worker.is_alive():
        turns += 1
        time.sleep(0.001)
    assert turns > 3


def test_ctrl_c_ends_a_compilation_and_leaves_the_session_whole():
    Path("slow.onnx").write_bytes(slow_to_compile())
    done = python("""if True:
        import numpy, signal, threading, vkfuse
        signal.signal(signal.SIGINT, signal.default_int_handler)
        session = vkfuse.Session("slow.onnx", no_cache=True)
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        try:
            session.run(numpy.ones((3, 18)))
        except KeyboardInterrupt:
            print(session.compilations, session.run(numpy.ones((0, 18)))["v617"].shape)""")
    assert done.stdout.startswith("0 (0, "), done.stderr


def test_a_child_of_fork_is_told_and_may_start_anew():
    Path("layer.onnx").write_bytes(layer())
    done = python("""if True:
        import numpy, os, sys, vkfuse
        x = numpy.ones((1, 8))
        session = vkfuse.Session("layer.onnx")
        want = session.run(x)["y"]
        if os.fork():
            sys.exit(os.wait()[1] or not (session.run(x)["y"] == want).all())
        try:
            session.run(x)
        except vkfuse.Error as error:
            print(error)
        session = vkfuse.Session("layer.onnx")
        print((session.run(x)["y"] == want).all(), flush=True)
        os._exit(0)  # as multiprocessing does; at exit, Mesa would wait for the parent's threads""")
    assert done.returncode == 0, done.stderr
    assert "fork" in done.stdout
    assert done.stdout.endswith("True\n")
