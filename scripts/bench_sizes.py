#!/usr/bin/env python3
"""The GPU's time in fp16 at each shape of a model's one input, compiled for a range and for it alone."""

import argparse
import tempfile
from pathlib import Path

import harness
import numpy as np

REPEAT = 100
WARMUP = 4000  # a GPU that idled through a compilation needs over a second of such work to regain its clock


def time_shape(options: argparse.Namespace, shape: str, file: Path) -> dict[str, str]:
    sizes = tuple(map(int, shape.split("x")))
    np.save(file, np.random.default_rng(0).uniform(0, 2, sizes).astype(options.type))
    flags = ("--precision=fp16", f"--input={file}", f"--warmup={WARMUP}", f"--repeat={REPEAT}")
    fixed, ranged = (
        harness.call_vkfuse(options.vkfuse, "run", options.model, *flags, f"--shape={stated}")
        for stated in (shape, options.range)
    )
    own, padded = (report["timings_ms"]["gpu"]["median"] for report in (fixed, ranged))
    return {
        "shape": shape,
        "fixed ms": f"{own:.3f}",
        "in the range": f"{padded:.3f}",
        "ratio": f"{padded / own:.2f}",
        "pinned": str(len(ranged["pinned"])),
        "dispatches": f"{fixed['dispatches']}, {ranged['dispatches']}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("range")
    parser.add_argument("shapes", nargs="+")
    parser.add_argument("--type", default="float32", help="of the input, such as int64")
    parser.add_argument("--vkfuse", type=Path, default=harness.DEFAULT_BINARY, help="the binary")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = [time_shape(options, shape, Path(folder, "input.npy")) for shape in options.shapes]
    print(harness.markdown_table(rows))


if __name__ == "__main__":
    main()
