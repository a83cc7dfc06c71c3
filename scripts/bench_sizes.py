#!/usr/bin/env python3
"""The GPU's time at each shape, compiled for a range and for that shape alone, in fp16.

It needs the installed wheel.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import vkfuse
from harness import markdown_table

REPEAT = 100
Row = dict[str, str]


def warm_up(session: vkfuse.Session, inputs: Any) -> None:
    """A GPU that idled through a compilation takes a while to regain its clock."""
    session.profile(inputs)
    end = time.perf_counter() + 0.5
    while time.perf_counter() < end:
        session.profile(inputs)


def time_range(model: Path, stated: str, shapes: list[str]) -> list[Row]:
    ranged = vkfuse.Session(model, precision="fp16", shape=stated)
    rows = []
    for shape in shapes:
        (value,) = ranged.inputs
        x = np.random.default_rng(0).uniform(0, 2, tuple(map(int, shape.split("x")))).astype(value.dtype)
        fixed = vkfuse.Session(model, precision="fp16", shape=shape)
        warm_up(fixed, x)
        own, padded = (session.profile(x, repeat=REPEAT) for session in (fixed, ranged))
        row = {"model": model.stem, "shape": shape, "pinned": str(len(ranged.pinned))}
        row |= {"fixed ms": f"{own['gpu_ms']:.3f}", "in the range": f"{padded['gpu_ms']:.3f}"}
        row["ratio"] = f"{padded['gpu_ms'] / own['gpu_ms']:.2f}"
        rows.append(row | {"dispatches": f"{len(own['kernels'])}, {len(padded['kernels'])}"})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("range")
    parser.add_argument("shapes", nargs="+")
    options = parser.parse_args()
    print(markdown_table(time_range(options.model, options.range, options.shapes)))


if __name__ == "__main__":
    main()
