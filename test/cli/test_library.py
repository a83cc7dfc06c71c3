"""The C API, bound as another language would bind it."""

import ctypes
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, byref, c_char_p, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pytest
from cli_support import BUILD, Graph, call, cpu_island, two_layers

LIBRARY = BUILD / "lib" / "libvkfuse.so"
KINDS = {1: "usage", 2: "invalid", 3: "unsupported", 4: "device"}


class Buffer(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("bytes", c_size_t)]


class Info(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("dtype", c_char_p),
        ("rank", c_size_t),
        ("shape", POINTER(c_int64)),
        ("bytes", c_size_t),
    ]


class Failure(Exception):
    pass


def buffers(arrays):
    return (Buffer * len(arrays))(*((array.ctypes.data, array.nbytes) for array in arrays)), c_size_t(
        len(arrays)
    )


class Api:
    def __init__(self):
        self.c = ctypes.CDLL(LIBRARY)
        self.c.vkfuse_version.restype = self.c.vkfuse_error_get_message.restype = c_char_p
        self.c.vkfuse_session_input.restype = self.c.vkfuse_session_output.restype = POINTER(Info)

    def __call__(self, name, *arguments):
        function = getattr(self.c, f"vkfuse_{name}")
        function.restype = c_void_p
        if error := c_void_p(function(*arguments)):
            kind, message = self.c.vkfuse_error_get_kind(error), self.c.vkfuse_error_get_message(error)
            self.c.vkfuse_error_free(error)
            raise Failure(f"{KINDS[kind]}: {message.decode()}")

    def load(self, path, **options):
        model = c_void_p()
        self("model_load", str(path).encode(), byref(model))
        for key, value in {"cache_dir": "", **options}.items():
            self("model_set_option", model, key.replace("_", "-").encode(), value.encode())
        return model

    def compile(self, model):
        session = c_void_p()
        self("compile", model, byref(session))
        return session

    def run(self, session, *inputs):
        outputs = []
        while info := self.c.vkfuse_session_output(session, c_size_t(len(outputs))):
            outputs.append(np.empty(info[0].shape[: info[0].rank], info[0].dtype.decode()))
        self("run", session, *buffers(inputs), *buffers(outputs))
        return outputs


@pytest.fixture
def api(cli):
    return Api()


def test_only_the_c_api_is_exported(api, cli):
    symbols = call("nm", "--dynamic", "--defined-only", "--just-symbols", LIBRARY).split()
    assert {symbol.split("_")[0] for symbol in symbols} == {"vkfuse"}
    assert cli("--version").stdout.split() == ["vkfuse", api.c.vkfuse_version().decode()]


@pytest.mark.parametrize(
    ("options", "tolerance"), [({}, 1e-4), ({"precision": "fp16"}, 0.05), ({"device": "cpu"}, 1e-4)]
)
def test_a_session_outlives_its_model_and_runs_on_new_memory(api, options, tolerance):
    graph = two_layers()
    model = api.load(graph.path, **options)
    session = api.compile(model)
    api.c.vkfuse_model_free(model)
    (first,) = api.run(session, graph.values["x"])
    (other,) = api.run(session, -graph.values["x"])
    np.testing.assert_allclose(first, graph.values["y"], atol=tolerance)
    assert not np.allclose(first, other, atol=1)
    np.testing.assert_array_equal(api.run(session, graph.values["x"].copy())[0], first)
    api.c.vkfuse_session_free(session)


def test_one_model_compiles_for_several_shapes_and_constants(api):
    g = Graph()
    g.op("mul", g.input("x", [1, 2]), g.input("scale", [2]), name="y")
    g.file["inputs"][0]["shape"] = ["batch", 2]
    model = api.load(g.save("y").path)
    with pytest.raises(Failure, match="usage: .*batch"):
        api.compile(model)
    scale = np.array([10, 20], np.float32)
    api("model_set_constant", model, b"scale", Buffer(scale.ctypes.data, scale.nbytes))
    for batch in (3, 5):
        api("model_set_shape", model, b"x", (c_int64 * 2)(batch, 2), c_size_t(2))
        session = api.compile(model)
        assert not api.c.vkfuse_session_input(session, c_size_t(1))
        assert api.run(session, np.ones((batch, 2), np.float32))[0].tolist() == [[10, 20]] * batch
        api.c.vkfuse_session_free(session)


def test_each_mistake_is_an_error_that_changes_nothing(api):
    graph = cpu_island()
    model = api.load(graph.path)
    session = api.compile(model)
    x = graph.values["x"]
    for pattern, mistake in {
        "invalid: .*absent.onnx": lambda: api.load("absent.onnx"),
        "usage: .*null": lambda: api.compile(None),
        "usage: .*did you mean 'precision'": lambda: api.load(graph.path, precison="fp16"),
        "usage: .*fp32 or fp16": lambda: api("model_set_option", model, b"precision", b"half"),
        r"invalid: .*cannot be \[7\]": lambda: api(
            "model_set_shape", model, b"x", byref(c_int64(7)), c_size_t(1)
        ),
        "(?s)unsupported: .*square": lambda: api.compile(api.load(graph.path, require_gpu="1")),
        "usage: .*needs 1 input": lambda: api.run(session),
        "usage: .*432 bytes": lambda: api.run(session, x.astype(np.float64)),
        "usage: .*aligned": lambda: api.run(session, np.zeros(x.nbytes + 1, np.uint8)[1:]),
    }.items():
        with pytest.raises(Failure, match=pattern):
            mistake()
    for one in (session, api.compile(model)):
        np.testing.assert_allclose(api.run(one, x)[0], graph.values[graph.outputs[0]], atol=1e-3)
        api.c.vkfuse_session_free(one)


def test_threads_use_their_own_handles_at_once(api):
    graph = two_layers()

    def work(_):
        session = api.compile(api.load(graph.path))
        results = [api.run(session, graph.values["x"])[0] for _ in range(20)]
        api.c.vkfuse_session_free(session)
        return results

    with ThreadPoolExecutor(3) as pool:
        for results in pool.map(work, range(3)):
            np.testing.assert_allclose(results, [graph.values["y"]] * 20, atol=1e-4)


@pytest.mark.parametrize("device", ["", "cpu"])
@pytest.mark.parametrize("kept", [0, 1])
def test_a_model_does_not_depend_on_its_files(api, cli, device, kept):
    graph = two_layers()
    cli("optimize", graph.path, "-o", "saved.json")
    model = api.load("saved.json", device=device)
    early = api.compile(model)
    weights = Path("saved.safetensors")
    weights.write_bytes(bytes(kept * weights.stat().st_size))
    for session in (early, api.compile(model)):
        np.testing.assert_allclose(api.run(session, graph.values["x"])[0], graph.values["y"], atol=1e-4)
        api.c.vkfuse_session_free(session)


def test_the_library_leaves_the_environment_alone():
    imported = call("nm", "--dynamic", "--undefined-only", "--just-symbols", LIBRARY).split()
    assert "getenv" in {symbol.split("@")[0] for symbol in imported}
    assert not [symbol for symbol in imported if "setenv" in symbol or "putenv" in symbol]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_session_fails_after_a_fork_and_says_why(api):
    graph = two_layers()
    session = api.compile(api.load(graph.path))
    if (child := os.fork()) == 0:
        try:
            signal.alarm(20)
            api.run(session, graph.values["x"])
        except Failure as failure:
            api.c.vkfuse_session_free(session)
            Path("said").write_text(str(failure))
        finally:
            os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    assert "before a fork" in Path("said").read_text()
    np.testing.assert_allclose(api.run(session, graph.values["x"])[0], graph.values["y"], atol=1e-4)
    api.c.vkfuse_session_free(session)
