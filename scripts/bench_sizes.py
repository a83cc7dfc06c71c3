#!/usr/bin/env python3
"""Time varying shapes and state, in fp16. It needs the installed wheel.

range MODEL RANGE SHAPE...   the GPU's time at each shape, compiled for the range and for that shape alone
decoder MODEL TOKENS...      a prompt of so many tokens, and a token after it. The model takes input_ids,
                             position_ids, past_key_values.* and perhaps attention_mask
"""

import argparse
import statistics
import time
from collections import Counter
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


def feed(session: vkfuse.Session, seen: int, new: int) -> dict[str, Any]:
    values = {
        "input_ids": np.ones((1, new), np.int64),
        "position_ids": np.arange(seen, seen + new)[None],
        "attention_mask": np.ones((1, seen + new), np.int64),
    }
    return {value.name: values[value.name] for value in session.inputs if value.name in values}


def timed(session: vkfuse.Session, inputs: dict[str, Any]) -> float:
    begin = time.perf_counter()
    session.run(inputs)
    return 1000 * (time.perf_counter() - begin)


def time_decoder(model: Path, lengths: list[int], with_kernels: bool) -> list[Row]:
    session = vkfuse.Session(model, precision="fp16", carry={"present.*": "past_key_values.*"})
    rows = []
    for length in lengths:
        prompts = []
        session.reset()
        warm_up(session, feed(session, 0, length))
        for _ in range(4):
            session.reset()
            prompts.append(timed(session, feed(session, 0, length)))
        first = timed(session, feed(session, length, 1))
        warm_up(session, feed(session, length + 1, 1))
        steps = [timed(session, feed(session, length + step, 1)) for step in range(1, REPEAT)]
        profile = session.profile(feed(session, length + REPEAT, 1))
        row = {"model": model.stem, "tokens": str(length), "prompt ms": f"{min(prompts):.2f}"}
        row |= {"token ms": f"{statistics.median(steps):.3f}", "gpu ms": f"{profile['gpu_ms']:.3f}"}
        row |= {"dispatches": str(len(profile["kernels"])), "first token ms": f"{first:.0f}"}
        rows.append(row | {"weight GB": f"{session.weight_bytes / 1e9:.2f}"})
        counts = Counter((kernel["name"], kernel["variant"]) for kernel in profile["kernels"])
        for kind, count in counts.items() if with_kernels else ():
            ms = sum(
                kernel["ms"] for kernel in profile["kernels"] if (kernel["name"], kernel["variant"]) == kind
            )
            print(f"{count:3} x {1000 * ms / count:6.1f} us  {' '.join(kind)}")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kind", choices=("range", "decoder"))
    parser.add_argument("model", type=Path)
    parser.add_argument("sizes", nargs="+")
    parser.add_argument("--kernels", action="store_true", help="also list where a token's time goes")
    options = parser.parse_args()
    if options.kind == "range":
        rows = time_range(options.model, options.sizes[0], options.sizes[1:])
    else:
        rows = time_decoder(options.model, list(map(int, options.sizes)), options.kernels)
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
