#!/usr/bin/env python3
"""Show what differs between two builds' plans and shaders. It needs no GPU.

Each MODEL is planned in both precisions, for the desktop profile, without its matrices, and for the minimal
limits. Shaders whose text differs are compiled with glslc and compared as optimized SPIR-V, so a change of
comments, names or dead code does not count. The status is 1 if anything differs.
"""

import argparse
import difflib
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import harness

LIMITS = {"desktop": [], "no matrix": ["--no-matrix"], "minimal": ["--limits", "minimal"]}
FIGURES = ("dispatches", "conversions", "cpu_nodes", "arena_bytes", "live_bytes", "weight_bytes")
TOOLS = f"{Path(__file__).resolve().parents[1] / '.deps/vulkan/bin'}{os.pathsep}{os.environ['PATH']}"


@dataclass
class Dump:
    plan: list[str]
    shaders: dict[str, str]


def dump(binary: Path, model: Path, flags: list[str]) -> Dump:
    with tempfile.TemporaryDirectory() as folder:
        try:
            graph = harness.call_vkfuse(
                binary, "dump-graph", model, "--after", "all", "--shaders", folder, *flags
            )
            report = harness.call_vkfuse(binary, "optimize", model, "-o", Path(folder, "m.json"), *flags)
        except RuntimeError as error:
            return Dump([str(error)], {})
        plan = [f"{key}: {report[key]}" for key in FIGURES]
        plan += [
            f"{node['op']} {node['outputs']}: {node.get('placement')}, {node.get('kernel')}"
            for node in graph["nodes"]
        ]
        return Dump(plan, {path.name: path.read_text() for path in sorted(Path(folder).glob("*.comp"))})


def tool(name: str, *arguments: str, given: bytes) -> bytes:
    program = shutil.which(name, path=TOOLS) or sys.exit(f"{name} is not installed")
    return subprocess.run([program, *arguments], input=given, capture_output=True, check=True).stdout


def instructions(source: str) -> list[str]:
    """Without the declarations, whose order follows that of the text, and with ids in order of first use."""
    words = tool(
        "glslc", "-fshader-stage=comp", "--target-env=vulkan1.3", "-O", "-o-", "-", given=source.encode()
    )
    text = tool("spirv-dis", "--no-header", "--no-indent", "-", given=words).decode()
    ids: dict[str, str] = {}
    return [
        " ".join(
            ids.setdefault(word, f"%{len(ids)}")
            if word[0] == "%" and word[-1].isdigit() and "nt_" not in word
            else word
            for word in line.split()
        )
        for line in text[text.index(" = OpFunction ") :].splitlines()
    ]


def changes(old: list[str], new: list[str], title: str) -> list[str]:
    return list(difflib.unified_diff(old, new, f"old {title}", f"new {title}", lineterm="", n=0))


def compare(options: argparse.Namespace, model: Path, precision: str, limits: str) -> tuple[int, list[str]]:
    """How many shaders were compared, and the lines that describe what differs."""
    flags = ["--precision", precision, *LIMITS[limits]]
    old, new = dump(options.old, model, flags), dump(options.new, model, flags)
    title = f"{model}, {precision}, {limits}"
    lines = changes(old.plan + list(old.shaders), new.plan + list(new.shaders), title)
    for name in sorted(old.shaders.keys() & new.shaders.keys()):
        before, after = old.shaders[name], new.shaders[name]
        if before != after and instructions(before) != instructions(after):
            lines += changes(before.splitlines(), after.splitlines(), f"{title}, {name}")[: options.lines]
    return len(new.shaders), lines


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("models", metavar="MODEL", nargs="+", type=Path)
    parser.add_argument("--precisions", nargs="+", choices=("fp16", "fp32"), default=["fp16", "fp32"])
    parser.add_argument("--limits", nargs="+", choices=LIMITS, default=list(LIMITS))
    parser.add_argument("--lines", type=int, default=20, help="of each shader's difference")
    options = parser.parse_args()
    settings = list(itertools.product(options.models, options.precisions, options.limits))
    shaders = differing = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for count, lines in pool.map(lambda setting: compare(options, *setting), settings):
            shaders += count
            differing += bool(lines)
            sys.stdout.writelines(f"{line}\n" for line in lines)
    print(f"{differing} of {len(settings)} plans differ; they have {shaders} shaders")
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
