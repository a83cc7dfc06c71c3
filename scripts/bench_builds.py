#!/usr/bin/env python3
"""Time two builds of vkfuse on the same models, in turns, to see what a change costs.

Each MODEL is an ONNX file that export_model.py wrote. A row is the median over the turns of the median `gpu`
time. With --tune, the old build tunes in fp16, and both use its file. The status is 1 if a row is more than
--allow percent slower, or if its error has more than doubled.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import harness


def compare(options: argparse.Namespace, model: Path, flags: list[object]) -> tuple[dict[str, str], bool]:
    inputs, answers = harness.saved_values(model)
    times: dict[tuple[str, Path], list[float]] = {}
    errors = {}
    for _ in range(options.turns):
        for binary in (options.old, options.new):
            report, outputs = harness.run_vkfuse(
                binary, model, inputs, [*flags, "--warmup", 50, "--repeat", 200]
            )
            errors[binary] = harness.relative_error(outputs, answers)
            timings = report["timings_ms"]
            for key in ("gpu", "wall"):
                times.setdefault((key, binary), []).append(timings[key]["median"])
            times.setdefault(("start", binary), []).append(
                sum(timings[key] for key in ("load", "optimize", "compile"))
            )
    row: dict[str, str] = {}
    for key in ("gpu", "wall", "start"):
        old, new = (statistics.median(times[key, binary]) for binary in (options.old, options.new))
        row |= {f"old {key} ms": f"{old:.4g}", f"{key}, new / old": f"{new / old:.3f}"}
    row |= {"old error": f"{errors[options.old]:.1e}", "new error": f"{errors[options.new]:.1e}"}
    quick = float(row["gpu, new / old"]) <= 1 + options.allow / 100
    return row, quick and errors[options.new] <= 2 * errors[options.old]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("models", metavar="MODEL", nargs="+", type=Path)
    parser.add_argument("--precisions", nargs="+", choices=("fp16", "fp32"), default=["fp16", "fp32"])
    parser.add_argument("--tune", type=int, metavar="SECONDS")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--allow", type=float, default=3, metavar="PERCENT")
    options = parser.parse_args()
    rows = []
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        for model in options.models:
            settings: dict[str, list[object]] = {
                precision: ["--precision", precision, "--tuning", "none"] for precision in options.precisions
            }
            if options.tune:
                tuning = Path(folder, f"{model.stem}.json")
                harness.call_vkfuse(
                    options.old, "tune", model, "--precision", "fp16", "--budget", options.tune, "-o", tuning
                )
                settings["fp16 tuned"] = ["--precision", "fp16", "--tuning", tuning]
            for name, flags in settings.items():
                row, good = compare(options, model, flags)
                rows.append({"model": model.stem, "setting": name} | row)
                passed = passed and good
                print(*rows[-1].values(), file=sys.stderr, flush=True)
    print(harness.markdown_table(rows))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
