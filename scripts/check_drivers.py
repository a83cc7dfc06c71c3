#!/usr/bin/env python3
"""Compile models with Mesa's real compilers for GPUs that are not here, and count the pipelines that spill.

It fails if any does, or if a GPU with matrices is given no kernel on them. A model may come with its flags,
as in 'decoder.onnx --shape seen=128 --shape new=1'. Nothing runs, so this says nothing of results or speed.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

import harness

SCRIPTS = Path(__file__).resolve().parent
MESA = SCRIPTS.parent / ".deps/mesa"
LIBRARIES = MESA / "usr/lib/x86_64-linux-gnu"


class Gpu(NamedTuple):
    driver: str
    kernel_driver: str
    chip: dict[str, str]
    has_matrices: bool = False


GPUS = {
    "rdna2": Gpu("radeon", "amdgpu", {"AMDGPU_GPU_ID": "navi21"}),
    "rdna3-igpu": Gpu("radeon", "amdgpu", {"AMDGPU_GPU_ID": "phoenix"}, True),
    "rdna3": Gpu("radeon", "amdgpu", {"AMDGPU_GPU_ID": "navi31"}, True),
    "rdna4": Gpu("radeon", "amdgpu", {"AMDGPU_GPU_ID": "gfx1201"}, True),
    "xe-lp": Gpu("intel", "intel", {"I915_CHIP": "9a49"}),
    "arc-a770": Gpu("intel", "intel", {"I915_CHIP": "56a0"}, True),
    "arc-b580": Gpu("intel", "intel", {"I915_CHIP": "e20b"}, True),
    "adreno-630": Gpu("freedreno", "freedreno", {"FD_GPU_ID": "630"}),
    "adreno-750": Gpu("freedreno", "freedreno", {"FD_GPU_ID": "750"}),
    "apple-m1": Gpu("asahi", "asahi", {}),
    "nvk-ampere": Gpu("nouveau", "nouveau", {"NOUVEAU_CHIPSET": "172"}, True),
}


def compiled(gpu: Gpu, vkfuse: Path, words: list[str]) -> list[dict[str, Any]]:
    # Mesa needs a newer C library than the system's, and so its own dynamic linker.
    stand_in = LIBRARIES / f"lib{gpu.kernel_driver}_noop_drm_shim.so"
    linker = [LIBRARIES / "ld-linux-x86-64.so.2", "--library-path", LIBRARIES, "--preload", stand_in]
    settings = gpu.chip | {
        "VK_DRIVER_FILES": str(MESA / f"usr/share/vulkan/icd.d/{gpu.driver}_icd.json"),
        "VK_LOADER_LAYERS_DISABLE": "~implicit~",
    }
    command = [*map(str, linker), str(vkfuse), "compile", *words, "--device=gpu", "--no-cache", "--json"]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{shlex.join(command)} ended with {done.returncode}: {done.stderr}")
    return list(json.loads(done.stdout)["pipelines"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", metavar="MODEL", nargs="+")
    parser.add_argument("--gpus", nargs="+", choices=GPUS, default=list(GPUS))
    parser.add_argument("--precisions", nargs="+", default=["fp16", "fp32"])
    parser.add_argument("--vkfuse", type=Path, default=harness.DEFAULT_BINARY, help="the binary")
    options = parser.parse_args()
    subprocess.run([SCRIPTS / "mesa/fetch"], check=True)

    rows, faults = [], []
    for name in options.gpus:
        row = {"spilling / on matrices / all": name}
        uses_matrices = False
        for model in map(shlex.split, options.models):
            for precision in options.precisions:
                title = f"{Path(model[0]).stem} {precision}"
                pipelines = compiled(GPUS[name], options.vkfuse, [*model, "--precision", precision])
                spilling = [pipeline for pipeline in pipelines if pipeline["spills"] != 0]
                on_matrices = sum(pipeline["matrix"] for pipeline in pipelines)
                row[title] = f"{len(spilling)} / {on_matrices} / {len(pipelines)}"
                faults += [f"{name}, {title}: {pipeline}" for pipeline in spilling]
                uses_matrices = uses_matrices or on_matrices > 0
        if GPUS[name].has_matrices and not uses_matrices:
            faults.append(f"{name}: no kernel is on matrices")
        rows.append(row)
    print(harness.markdown_table(rows), *faults, sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
