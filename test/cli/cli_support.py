"""Runs the binary, and writes small graphs whose answers NumPy computes."""

import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
VKFUSE = Path(os.environ.get("VKFUSE", ROOT / "build" / "vkfuse")).resolve()
BUILD = VKFUSE.parent


def call(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Cli:
    def __init__(self, folder):
        self.env = {**os.environ, "VKFUSE_VALIDATE": "1", "XDG_CACHE_HOME": str(folder / ".cache")}

    def start(self, *words, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        # A shell's background job inherits an ignored SIGINT, which vkfuse would respect.
        options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        return subprocess.Popen([VKFUSE, *map(str, words)], env=self.env, **options)

    def __call__(self, *words, status=0, **options):
        command = [VKFUSE, *map(str, words)]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=900, **options)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)

    def error(self, *words, kind, **options):
        """The message of a failure, which must be of this kind and have its exit status."""
        report = self.json(*words, status=3 if kind == "device" else 2, **options)
        assert list(report) == ["error"]
        assert report["error"]["kind"] == kind, report
        return report["error"]["message"]

    def check(self, graph, *flags, model=None, tolerance=1e-4):
        """Runs a graph on its inputs, compares the outputs with NumPy's, and returns the report."""
        report = self.json("run", model or graph.path, *graph.input_flags, "--output-dir", "out", *flags)
        assert [output["name"] for output in report["outputs"]] == graph.outputs
        for output in report["outputs"]:
            got, want = np.load(output["file"]), graph.values[output["name"]]
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            np.testing.assert_allclose(
                got, want, rtol=tolerance, atol=tolerance * np.abs(want).max(initial=0)
            )
        return report


def mock(cli, mode):
    folder = BUILD / "test" / "mock_loader"
    assert (folder / "libvulkan.so.1").exists(), "build the target `all` first"
    cli.env |= {"LD_LIBRARY_PATH": str(folder), "MOCK_VULKAN": mode}


def conv2d(x, weight, bias=None, stride=(1, 1), padding=(0, 0), groups=1):
    x = np.pad(x, [(0, 0), (0, 0), (padding[0],) * 2, (padding[1],) * 2])
    windows = np.lib.stride_tricks.sliding_window_view(x, weight.shape[2:], axis=(2, 3))
    windows = windows[:, :, :: stride[0], :: stride[1]]
    pairs = zip(np.split(windows, groups, axis=1), np.split(weight, groups), strict=True)
    y = np.concatenate([np.einsum("nchwij,ocij->nohw", *pair) for pair in pairs], axis=1)
    return y if bias is None else y + bias[:, None, None]


def clamp(x, min=-np.inf, max=np.inf):
    return np.minimum(np.maximum(x, x.dtype.type(min)), x.dtype.type(max))


MEANINGS = {
    "conv2d": conv2d,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "concat": lambda *parts, axis: np.concatenate(parts, axis),
    "clamp": clamp,
    "hardtanh": lambda x, min=-1, max=1: clamp(x, min, max),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "transpose": lambda x, perm: x.transpose(perm),
    "relu": lambda x: clamp(x, 0),
    "hardswish": lambda x: x * clamp(x + 3, 0, 6) / 6,
    "copy": lambda x, dtype=None, shape=None: np.broadcast_to(x, shape or x.shape).astype(dtype or x.dtype),
}


class Graph:
    """Each method adds a value and returns its name."""

    def __init__(self):
        self.random = np.random.default_rng(7)
        self.values = {}
        self.file = {"vkfuse": 1, "inputs": [], "constants": [], "nodes": []}

    def input(self, name, shape, low=-5, high=5, **declaration):
        self.values[name] = self.random.uniform(low, high, shape).astype(np.float32)
        self.file["inputs"].append({"name": name, "dtype": "float32", "shape": shape} | declaration)
        return name

    def constant(self, value):
        name = f"k{len(self.values)}"
        value = self.values[name] = np.asarray(value, np.float32)
        entry = {"name": name, "dtype": "float32", "shape": value.shape, "data": value.ravel().tolist()}
        self.file["constants"].append(entry)
        return name

    def op(self, op, *inputs, name=None, **attrs):
        name = name or f"{op}{len(self.values)}"
        self.values[name] = np.asarray(MEANINGS[op](*(self.values[value] for value in inputs), **attrs))
        self.file["nodes"].append({"op": op, "inputs": inputs, "outputs": [name], "attrs": attrs})
        return name

    def conv(self, x, channels, size=1, bias=True, **attrs):
        shape = (channels, self.values[x].shape[1] // attrs.get("groups", 1), size, size)
        operands = [
            self.random.normal(0, np.prod(shape[1:]) ** -0.5, shape),
            self.random.normal(size=channels),
        ]
        return self.op("conv2d", x, *map(self.constant, operands[: 1 + bias]), **attrs)

    def save(self, *outputs, path="model.json"):
        """Writes the graph and its inputs into the working folder."""
        self.outputs, self.path, self.input_flags = list(outputs), Path(path), []
        self.path.write_text(json.dumps(self.file | {"outputs": outputs}))
        for index, entry in enumerate(self.file["inputs"]):
            np.save(f"in{index}.npy", self.values[entry["name"]])
            self.input_flags += ["--input", f"{entry['name']}=in{index}.npy"]
        return self


def two_layers(**options):
    """x -> conv -> relu -> conv -> y"""
    g = Graph()
    stem = g.conv(g.input("x", [1, 3, 8, 8]), 12, 3, padding=[1, 1], name="stem")
    return g.save(g.conv(g.op("relu", stem, name="act"), 5, 3, name="y"), **options)


def cpu_island(side=6):
    """Two convolutions with float64 arithmetic between them."""
    g = Graph()
    first = g.conv(g.input("x", [1, 3, side, side]), 5)
    wide = g.op("copy", first, dtype="float64")
    narrow = g.op("copy", g.op("mul", wide, wide, name="square"), dtype="float32")
    return g.save(g.op("add", g.conv(narrow, 5), first), narrow, first)


def run_everywhere(cli, inputs, nodes, *flags, constants=()):
    """Yields each device's value of `y`. A node is (op, inputs, output) with optional attributes."""
    graph = {
        "vkfuse": 1,
        "inputs": [{"name": name, "dtype": "float32", "shape": x.shape} for name, x in inputs.items()],
        "constants": [
            {"name": name, "dtype": "int64", "shape": [len(data)], "data": data} for name, data in constants
        ],
        "nodes": [
            {"op": op, "inputs": operands, "outputs": [output], "attrs": dict(*attrs)}
            for op, operands, output, *attrs in nodes
        ],
        "outputs": ["y"],
    }
    Path("model.json").write_text(json.dumps(graph))
    for name, x in inputs.items():
        np.save(f"{name}.npy", x.astype(np.float32))
        flags += ("--input", f"{name}={name}.npy")
    for device, _ in enumerate(cli.json("devices")["devices"]):
        cli("run", "model.json", "--device", device, "--output-dir", "out", *flags)
        yield np.load("out/y.npy")
