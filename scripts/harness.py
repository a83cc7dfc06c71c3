"""What the benchmark and the model check share: running vkfuse on an exported model, and tables."""

import json
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

Arrays = Sequence[NDArray[Any]]
DEFAULT_BINARY = Path(__file__).resolve().parents[1] / "build" / "vkfuse"
TIMEOUT_SECONDS = 600


def value_file(model: Path, name: str) -> Path:
    return model.with_suffix(f".{name}.npy")


def saved_values(model: Path) -> tuple[dict[str, Path], list[NDArray[Any]]]:
    """The input files that were saved with an exported model, and PyTorch's answers."""
    graph = onnx.load(model, load_external_data=False).graph
    inputs = {value.name: value_file(model, value.name) for value in graph.input}
    return inputs, [np.load(value_file(model, value.name)) for value in graph.output]


def relative_error(got: Arrays, want: Arrays) -> float:
    """The relative L2 error of the worst output. NaN if any output has one."""
    errors = []
    for actual, expected in zip(got, want, strict=True):
        exact = expected.astype(np.float64)
        errors.append(np.linalg.norm(actual.reshape(exact.shape) - exact) / np.linalg.norm(exact))
    return float(np.max(errors))


def call_vkfuse(binary: Path, *arguments: object) -> dict[str, Any]:
    command = [str(word) for word in (binary.absolute(), *arguments, "--json")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False)
    if done.returncode:
        raise RuntimeError(f"exit {done.returncode}: {done.stdout.strip() or done.stderr.strip()}")
    report: dict[str, Any] = json.loads(done.stdout)
    return report


def run_vkfuse(
    binary: Path, model: Path, inputs: dict[str, Path], flags: Iterable[object]
) -> tuple[dict[str, Any], Arrays]:
    """The report of `vkfuse run`, and the outputs."""
    given = [word for name, file in inputs.items() for word in ("--input", f"{name}={file}")]
    with tempfile.TemporaryDirectory() as folder:
        report = call_vkfuse(binary, "run", model, *given, "--output-dir", folder, *flags)
        return report, [np.load(output["file"]) for output in report["outputs"]]


def failure(fault: BaseException) -> dict[str, Any]:
    return {"failure": " ".join(f"{type(fault).__name__}: {fault}".split())[:400]}


def cell(value: object, form: str = "") -> str:
    return "–" if value is None else format(value, form)


def markdown_table(rows: Sequence[dict[str, str]]) -> str:
    """The columns are the keys, in order of first appearance."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    lines = [columns, ["---"] * len(columns), *([row.get(key, "–") for key in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
