#!/usr/bin/env python3
"""Measure how `vkfuse optimize` scales: its time on graphs of two sizes, and its memory on given models.

The status is 1 if ten times the nodes take more than 15 times as long, or if the peak memory is more than
2.5 times the size of a model's file.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import DEFAULT_BINARY, markdown_table

MOST_TIME_RATIO = 15
MOST_MEMORY_RATIO = 2.5


class Graph:
    """Its values are float32[1,4,4,4]."""

    def __init__(self) -> None:
        self.nodes: list[dict[str, Any]] = []
        self.constants: list[dict[str, Any]] = []

    def op(self, op: str, *inputs: str, **attrs: Any) -> str:
        self.nodes.append({"op": op, "inputs": inputs, "outputs": [f"v{len(self.nodes)}"], "attrs": attrs})
        return f"v{len(self.nodes) - 1}"

    def constant(self, shape: list[int], data: list[float], dtype: str = "float32") -> str:
        self.constants.append(
            {"name": f"c{len(self.constants)}", "dtype": dtype, "shape": shape, "data": data}
        )
        return f"c{len(self.constants) - 1}"

    def weights(self, *shape: int) -> str:
        """Sixteen numbers that no other layer has."""
        return self.constant(list(shape), [len(self.constants) * 1e-6] + [0.25] * 15)

    def text(self, outputs: list[str]) -> str:
        inputs = [{"name": "x", "dtype": "float32", "shape": [1, 4, 4, 4]}]
        parts = {"inputs": inputs, "constants": self.constants, "nodes": self.nodes, "outputs": outputs}
        return json.dumps({"vkfuse": 1} | parts)


Shape = Callable[[Graph, int], list[str]]


def deep(block: Callable[[Graph, str], str]) -> Shape:
    def build(graph: Graph, nodes: int) -> list[str]:
        value = "x"
        while len(graph.nodes) < nodes:
            value = block(graph, value)
        return [value]

    return build


def wide(branch: Callable[[Graph], str]) -> Shape:
    def build(graph: Graph, nodes: int) -> list[str]:
        values: list[str] = []
        while len(graph.nodes) + len(values) < nodes:
            values.append(branch(graph))
        total = values[0]
        for value in values[1:]:
            total = graph.op("add", total, value)
        return [total]

    return build


def residual(g: Graph, x: str) -> str:
    return g.op("relu", g.op("add", g.op("conv2d", x, g.weights(4, 4, 1, 1)), x))


def attention(g: Graph, x: str) -> str:
    norm = g.op("layer_normalization", x)
    q, k, v = (g.op("mat_mul", norm, g.weights(4, 4)) for _ in range(3))
    return g.op("add", x, g.op("mat_mul", g.op("softmax", g.op("mat_mul", q, k)), v))


def shuffle(g: Graph, x: str) -> str:
    turned = g.op("transpose", g.op("reshape", x, g.constant([3], [2, 8, 4], "int64")), perm=[2, 0, 1])
    return g.op("reshape", turned, g.constant([4], [1, 4, 4, 4], "int64"))


def one_concat(g: Graph, nodes: int) -> list[str]:
    return [g.op("concat", *(g.op("elu", "x", alpha=index) for index in range(nodes)), axis=1)]


SHAPES: dict[str, Shape] = {
    "residual blocks": deep(residual),
    "attention blocks": deep(attention),
    "elementwise chain": deep(lambda g, x: g.op("add", g.op("sin", x), "x")),
    "chain that merges away": deep(lambda g, x: g.op("relu", g.op("transpose", g.op("transpose", x)))),
    "chain of views": deep(lambda g, x: g.op("gather", x, g.constant([4], [3, 0, 2, 1], "int64"), axis=2)),
    "chain of shuffles": deep(shuffle),
    "inputs of one concat": one_concat,
    "branches of one value": wide(lambda g: g.op("mat_mul", "x", g.weights(4, 4))),
    "outputs": lambda g, nodes: [g.op("elu", "x", alpha=index) for index in range(nodes)],
}


def optimize(binary: Path, model: Path, folder: Path) -> tuple[float, int]:
    """Seconds of processor time, which other work on the machine disturbs least, and the peak in bytes."""
    command: list[str | Path] = [binary, "optimize", model, "-o", folder / "out.json", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{model}: vkfuse failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def time_shape(binary: Path, shape: Shape, nodes: int, folder: Path) -> float:
    graph = Graph()
    (folder / "graph.json").write_text(graph.text(shape(graph, nodes)))
    return optimize(binary, folder / "graph.json", folder)[0]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", metavar="MODEL.onnx", nargs="*", type=Path)
    parser.add_argument("--vkfuse", type=Path, default=DEFAULT_BINARY)
    parser.add_argument("--nodes", type=int, default=100_000, help="of the larger graphs")
    options = parser.parse_args()
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        # First, since a child's peak is never less than this process's size.
        for model in options.models:
            peak, size = optimize(options.vkfuse, model, Path(scratch))[1], model.stat().st_size
            print(f"{model.name}: {peak / 1e6:.0f} MB at the peak, {peak / size:.2f} times its file\n")
            passed &= peak <= MOST_MEMORY_RATIO * size
        rows = []
        for name, shape in SHAPES.items():
            sizes = (options.nodes // 10, options.nodes)
            times = [time_shape(options.vkfuse, shape, nodes, Path(scratch)) for nodes in sizes]
            cells = {f"{nodes:,} nodes": f"{time:.2f} s" for nodes, time in zip(sizes, times, strict=True)}
            rows.append({"graph": name} | cells | {"ratio": f"{times[1] / times[0]:.1f}"})
            print(*rows[-1].values(), file=sys.stderr)
            passed &= times[1] <= MOST_TIME_RATIO * times[0]
    print(markdown_table(rows))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
