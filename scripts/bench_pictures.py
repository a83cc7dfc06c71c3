#!/usr/bin/env python3
"""Time the way from a JPEG file to an input tensor beside Pillow, and measure the memory of large jobs.

The status is 1 if vkfuse is slower than Pillow at 12 megapixels, needs more memory at 108, or needs more
memory for 10,000 pictures than for 1,000, beyond 500 bytes for each name.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness
import numpy as np
from PIL import Image

RUNS = 9
NAME_BYTES = 500
PILLOW = "import sys; from PIL import Image; Image.open(sys.argv[1]).resize((341, 256), Image.BILINEAR)"
MODEL = {
    "vkfuse": 1,
    "inputs": [{"name": "x", "dtype": "float32", "shape": [1, 3, 224, 224]}],
    "nodes": [{"op": "global_max_pool", "inputs": ["x"], "outputs": ["y"]}],
    "outputs": ["y"],
}


def write_photo(path: Path, width: int, height: int) -> None:
    """Blurred noise, which compresses about as a photograph does."""
    noise = np.random.default_rng(0).integers(0, 256, (height // 8, width // 8, 3), np.uint8)
    Image.fromarray(noise).resize((width, height), Image.Resampling.BICUBIC).save(path, quality=90)


def peak_megabytes(*command: object) -> float:
    """By way of GNU time, since a child begins with the peak of the process that forked it."""
    with tempfile.NamedTemporaryFile("r") as report:
        words = ["/usr/bin/time", "--format", "%M", "--output", report.name, *map(str, command)]
        subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        return int(report.read()) * 1024 / 1e6


def pillow_ms(photo: Path) -> float:
    start = time.perf_counter()
    Image.open(photo).resize((341, 256), Image.Resampling.BILINEAR)
    return 1000 * (time.perf_counter() - start)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--vkfuse", type=Path, default=harness.DEFAULT_BINARY, help="the binary")
    parser.add_argument("--device", default="0", help="for the folders")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        (work / "model.json").write_text(json.dumps(MODEL))
        run = ["run", work / "model.json", "--preset", "imagenet"]
        for file, size in {"12.jpg": (4000, 3000), "108.jpg": (12000, 9000), "small.jpg": (320, 240)}.items():
            write_photo(work / file, *size)
        one = [*run, "--device", "cpu", "--input"]
        times = [
            (
                harness.call_vkfuse(options.vkfuse, *one, work / "12.jpg")["timings_ms"]["load"],
                pillow_ms(work / "12.jpg"),
            )
            for _ in range(RUNS)
        ]
        ours, theirs = (statistics.median(column) for column in zip(*times, strict=True))
        our_peak = peak_megabytes(options.vkfuse, *one, work / "108.jpg")
        their_peak = peak_megabytes(sys.executable, "-c", PILLOW, work / "108.jpg")
        folders = []
        for count in (1_000, 10_000):
            (work / str(count)).mkdir()
            for i in range(count):
                os.link(work / "small.jpg", work / str(count) / f"IMG_{i}.jpg")
            many = [
                *run,
                "--device",
                options.device,
                "--input",
                work / str(count),
                "--json",
                "--results",
                work / "r.csv",
            ]
            folders.append(statistics.median(peak_megabytes(options.vkfuse, *many) for _ in range(3)))
    print(f"12 megapixels: {ours:.0f} ms, Pillow {theirs:.0f} ms")
    print(f"108 megapixels: {our_peak:.0f} MB, Pillow {their_peak:.0f} MB")
    print(f"1,000 pictures: {folders[0]:.1f} MB, 10,000 pictures: {folders[1]:.1f} MB")
    steady = folders[1] <= folders[0] + 9_000 * NAME_BYTES / 1e6
    return 0 if ours <= theirs and our_peak <= their_peak and steady else 1


if __name__ == "__main__":
    sys.exit(main())
