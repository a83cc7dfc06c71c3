#!/usr/bin/env python3
"""Run the node tests of the onnx package through vkfuse.

Every test whose inputs and outputs have vkfuse's types counts, except those that draw random numbers. A test
is right, refused (exit status 2), disputed, wrong or crashed. The status is 1 if any is wrong or crashed,
or if those that are right are not just those of test/onnx/conformance.txt. Flags after "--" go to
`vkfuse run`:

    scripts/onnx_conformance.py --filter resize -- --device cpu
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import warnings
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.loader import load_model_tests

TYPES = {
    onnx.helper.np_dtype_to_tensor_dtype(np.dtype(name))
    for name in ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"]
}
# Its answer counts taps beyond the padding, which neither ONNX Runtime nor the same test in onnx 1.21 does.
DISPUTED = {"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"}
UNTESTABLE = "training|bernoulli"  # their answers are NumPy's random numbers
RIGHT_LIST = Path(__file__).resolve().parent.parent / "test" / "onnx" / "conformance.txt"
QUICK_SHARE = 5  # --quick runs one test in this many
TIMEOUT_SECONDS = 300

Array = NDArray[Any]


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    inputs: list[Array]
    outputs: list[Array]


@dataclass
class Result:
    name: str
    verdict: str
    detail: str = ""


def to_array(value: Any) -> Array:
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def load_case(test: TestCase) -> Case | None:
    """The test's first data set, or None if it has a type that vkfuse lacks.

    Older onnx packages keep their tests in folders, and newer ones generate them.
    """
    folder = Path(test.model_dir or "")
    model = test.model or onnx.load(folder / "model.onnx")
    ends = (model.graph.input, model.graph.output)
    if any(value.type.tensor_type.elem_type not in TYPES for values in ends for value in values):
        return None
    inputs, outputs = (
        test.data_sets[0]
        if test.data_sets
        else (
            [onnx.load_tensor(folder / "test_data_set_0" / f"{kind}_{i}.pb") for i in range(len(values))]
            for kind, values in zip(("input", "output"), ends, strict=True)
        )
    )
    return Case(test.name, model, list(map(to_array, inputs)), list(map(to_array, outputs)))


def select_cases(pattern: str, quick: bool) -> list[Case]:
    with warnings.catch_warnings(action="ignore"):
        tests = sorted(load_model_tests(kind="node"), key=lambda test: test.name)
    tests = [test for test in tests if not re.search(UNTESTABLE, test.name) and re.search(pattern, test.name)]
    if quick:
        tests = [test for test in tests if zlib.crc32(test.name.encode()) % QUICK_SHARE == 0]
    return [case for case in map(load_case, tests) if case]


def difference(got: Array, want: Array) -> str:
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"is {got.dtype}{list(got.shape)}, want {want.dtype}{list(want.shape)}"
    if want.dtype.kind == "f":
        good = np.isclose(
            got, want, rtol=1e-2 if want.dtype == np.float16 else 1e-3, atol=1e-4, equal_nan=True
        )
    else:
        good = got == want
    if good.all():
        return ""
    at = tuple(int(i) for i in np.argwhere(~good)[0])
    return f"{list(at)} is {got[at]}, want {want[at]}"


def judge(case: Case, done: subprocess.CompletedProcess[str]) -> Result:
    if done.returncode not in (0, 2):
        return Result(case.name, "crashed", f"status {done.returncode}: {(done.stdout + done.stderr)[-300:]}")
    report = json.loads(done.stdout)
    if done.returncode == 2:
        return Result(case.name, "refused", report["error"]["message"].split("model.onnx: ")[-1])
    files = {output["name"]: output["file"] for output in report["outputs"]}
    for output, want in zip(case.model.graph.output, case.outputs, strict=True):
        fault = difference(np.load(files[output.name]), want) if output.name in files else "is missing"
        if fault:
            return Result(
                case.name, "disputed" if case.name in DISPUTED else "wrong", f"{output.name} {fault}"
            )
    return Result(case.name, "right")


def open_dimensions(case: Case) -> list[str]:
    """Returns the flags of ranges that leave each with spare room."""
    dims = [dim for value in case.model.graph.input for dim in value.type.tensor_type.shape.dim]
    sizes = {dim.dim_value for dim in dims if dim.dim_value > 1}
    for dim in dims:
        if dim.dim_value in sizes:
            dim.dim_param = f"size{dim.dim_value}"
    return [f"--shape=size{size}={size + 2}..{size + 3}" for size in sizes]


def run_case(case: Case, vkfuse: str, flags: list[str], padded: bool) -> Result:
    flags = [*flags, *open_dimensions(case)] if padded else flags
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(case.model, f"{folder}/model.onnx")
        command = [vkfuse, "run", f"{folder}/model.onnx", "--json", "--output-dir", f"{folder}/out", *flags]
        for i, (declared, value) in enumerate(zip(case.model.graph.input, case.inputs, strict=True)):
            np.save(f"{folder}/{i}.npy", value)
            command += ["--input", f"{declared.name}={folder}/{i}.npy"]
        try:
            return judge(
                case,
                subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False),
            )
        except (subprocess.TimeoutExpired, json.JSONDecodeError) as error:
            return Result(case.name, "crashed", str(error))


def matches_list(right: set[str], tried: set[str], update: bool) -> bool:
    """A count would let one test break while another is mended."""
    listed = set(RIGHT_LIST.read_text().split())
    if update:
        listed |= right
        RIGHT_LIST.write_text("".join(f"{name}\n" for name in sorted(listed)))
    for name in sorted((listed & tried) - right):
        print(f"no longer right: {name}")
    for name in sorted(right - listed):
        print(f"newly right, so list it with --update: {name}")
    return listed & tried == right


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    default = os.environ.get("VKFUSE", Path(__file__).resolve().parent.parent / "build" / "vkfuse")
    parser.add_argument("--vkfuse", default=str(default), help="the program to test")
    parser.add_argument("--filter", default="", help="only tests whose names match")
    parser.add_argument("--quick", action="store_true", help=f"a fixed 1/{QUICK_SHARE} of the tests")
    parser.add_argument(
        "--padded", action="store_true", help="compile each for larger shapes than it runs on"
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="tests to run at once")
    parser.add_argument("--refusals", action="store_true", help="also list the refused tests, and why")
    parser.add_argument("--update", action="store_true", help="add those that are now right to the list")
    parser.add_argument("flags", nargs="*", help="for `vkfuse run`, after --")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    cases = select_cases(options.filter, options.quick)
    if not cases:
        sys.exit("no test matches")
    counts: Counter[str] = Counter()
    right: set[str] = set()
    with ThreadPoolExecutor(options.jobs) as pool:
        for result in pool.map(
            lambda case: run_case(case, options.vkfuse, options.flags, options.padded), cases
        ):
            counts[result.verdict] += 1
            if result.verdict == "right":
                right.add(result.name)
            if result.verdict != "right" and (result.verdict != "refused" or options.refusals):
                print(f"{result.verdict}: {result.name}: {' '.join(result.detail.split())}", flush=True)
    share = counts["right"] / len(cases)
    others = ", ".join(
        f"{counts[verdict]} {verdict}" for verdict in ("refused", "disputed", "wrong", "crashed")
    )
    print(f"onnx {onnx.__version__}, {len(cases)} tests: {counts['right']} right ({share:.1%}), {others}")
    listed = matches_list(right, {case.name for case in cases}, options.update)
    return 1 if not listed or counts["wrong"] or counts["crashed"] else 0


if __name__ == "__main__":
    sys.exit(main())
