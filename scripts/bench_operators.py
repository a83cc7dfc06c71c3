#!/usr/bin/env python3
"""Time many operators in many shapes, and list those furthest from their floor.

A case's floor is one dispatch, and then its kernels' arithmetic at the device's peak or their operands at its
bandwidth, whichever is longer. The defaults are what Vulkan reaches on an H100.
"""

import argparse
import re
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import harness
import numpy as np
import onnx

CASES = Path(__file__).with_name("operator_cases.txt")
AT_ONCE = 12
OPERAND = re.compile(r"\b([xpwi])\[([\d,]+)\]|\{([\d,]+)\}")


def pool(source: str, result: str, rank: int) -> onnx.NodeProto:
    """Keeps the shape, and stands for a neighbouring layer."""
    ones = [1] * (rank - 3)
    pads = [0] * (2 * rank - 5)
    return onnx.helper.make_node("MaxPool", [source], [result], "", kernel_shape=[*ones, 2], pads=[*pads, 1])


def add_case(graph: onnx.GraphProto, case: str, name: str) -> None:
    picture_ranks = []

    def operand(match: re.Match[str]) -> str:
        kind, value = match[1], f"{name}_{match.start()}"
        numbers = [int(number) for number in (match[2] or match[3]).split(",")]
        if kind in ("w", None):
            values = np.random.default_rng(0).random(numbers, np.float32) / 50 if kind else np.array(numbers)
            graph.initializer.append(onnx.numpy_helper.from_array(values, value))
            return value
        element = onnx.TensorProto.INT64 if kind == "i" else onnx.TensorProto.FLOAT
        graph.input.append(onnx.helper.make_tensor_value_info(value, element, numbers))
        if kind != "p":
            return value
        picture_ranks.append(len(numbers))
        graph.node.append(pool(value, value + "_stored", len(numbers)))
        return value + "_stored"

    node = onnx.parser.parse_node(f"{name} = {OPERAND.sub(operand, case)}")
    node.name = "case " + name
    if node.op_type == "TopK":
        node.output.append(name + "_places")
    graph.node.append(node)
    is_picture = picture_ranks and node.op_type not in ("ArgMax", "GlobalAveragePool")
    if is_picture:
        graph.node.append(pool(name, name + "_read", picture_ranks[0]))
    graph.output.add(name=name + "_read" if is_picture else name)


def save(cases: list[str], path: Path) -> None:
    graph = onnx.GraphProto(name="cases")
    for number, case in enumerate(cases):
        add_case(graph, case, f"y{number}")
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 23)]), path)


def rows_of(
    options: argparse.Namespace, cases: list[str], report: dict[str, Any]
) -> Iterator[tuple[float, dict[str, str]]]:
    profile = report["profile"]
    timing_ms = np.clip(
        profile["overhead_ms"] / len(profile["kernels"]), 0, 2e-3
    )  # one long kernel upsets it
    peak = options.matrix_tflops if options.precision == "fp16" else options.vector_tflops
    for number, case in enumerate(cases):
        own = [kernel for kernel in profile["kernels"] if f"case y{number}" in kernel["nodes"]]
        ms = sum(kernel["ms"] - timing_ms for kernel in own) if own else np.inf
        gflop, gigabytes = (
            sum(kernel[rate] * kernel["ms"] for kernel in own) / 1e3 for rate in ("gflop_per_s", "gb_per_s")
        )
        floor = options.dispatch_us / 1e3 + max(gflop / peak, gigabytes / options.terabytes)
        kernels = "; ".join(dict.fromkeys(kernel["variant"] for kernel in own)) or "on the CPU"
        yield (
            ms / floor,
            {
                "case": case,
                "us": f"{ms * 1e3:.1f}",
                "over its floor": f"{ms / floor:.1f}",
                "kernels": kernels,
            },
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("pattern", nargs="?", default="", help="only the cases that match")
    add("--cases", type=Path, default=CASES)
    add("--vkfuse", type=Path, default=harness.DEFAULT_BINARY, help="the binary")
    add("--precision", default="fp16")
    add("--matrix-tflops", type=float, default=450)
    add("--vector-tflops", type=float, default=55)
    add("--terabytes", type=float, default=2.6, help="a second")
    add("--dispatch-us", type=float, default=2)
    options = parser.parse_args()
    lines = options.cases.read_text().splitlines()
    cases = [line for line in lines if not line.startswith("#") and re.search(options.pattern, line)]
    rows: list[tuple[float, dict[str, str]]] = []
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as threads:
        models = {
            Path(folder, f"{at}.onnx"): cases[at : at + AT_ONCE] for at in range(0, len(cases), AT_ONCE)
        }
        flags = ("--precision", options.precision, "--cache-dir", folder)

        def prepare(path: Path) -> None:
            save(models[path], path)
            harness.call_vkfuse(options.vkfuse, "compile", path, *flags)

        list(threads.map(prepare, models))
        for path, some in models.items():
            report = harness.call_vkfuse(options.vkfuse, "run", path, *flags, "--profile", "--warmup", 20)
            rows += rows_of(options, some, report)
    print(harness.markdown_table([row for _, row in sorted(rows, key=lambda entry: -entry[0])]))


if __name__ == "__main__":
    main()
