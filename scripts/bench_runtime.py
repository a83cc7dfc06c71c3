#!/usr/bin/env python3
"""Time an ONNX file from host to host, beside ONNX Runtime on this machine's CPU.

Each input is NAME=FILE.npy. Words after `--` go to `vkfuse run`.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

import harness
import numpy as np
import onnxruntime

REPEAT = 50


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("inputs", nargs="+")
    parser.add_argument("--vkfuse", type=Path, default=harness.DEFAULT_BINARY, help="the binary")
    cut = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options = parser.parse_args(sys.argv[1:cut])
    files = {name: Path(file) for name, _, file in (word.partition("=") for word in options.inputs)}

    flags = ["--repeat", REPEAT, "--warmup", REPEAT, *sys.argv[cut + 1 :]]
    report, outputs = harness.run_vkfuse(options.vkfuse, options.model, files, flags)
    session = onnxruntime.InferenceSession(options.model, providers=["CPUExecutionProvider"])
    inputs = {name: np.load(file) for name, file in files.items()}
    times = []
    for _ in range(REPEAT):
        begin = time.perf_counter()
        answers = session.run(None, inputs)
        times.append(1000 * (time.perf_counter() - begin))

    gpu, wall = (report["timings_ms"][key]["median"] for key in ("gpu", "wall"))
    theirs = statistics.median(times)
    alike = [ours.shape for ours in outputs] == [answer.shape for answer in answers]
    row = {"model": str(options.model), "gpu ms": f"{gpu:.3f}", "wall ms": f"{wall:.3f}"}
    row |= {"ONNX Runtime ms": f"{theirs:.3f}", "ratio": f"{wall / theirs:.2f}"}
    row |= {"error": f"{harness.relative_error(outputs, answers):.1e}" if alike else "other shapes"}
    print(harness.markdown_table([row | {key: str(report[key]) for key in ("dispatches", "cpu_nodes")}]))


if __name__ == "__main__":
    main()
