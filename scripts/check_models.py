#!/usr/bin/env python3
"""Export models of many families, and compare vkfuse's answers with ONNX Runtime's on the same files.

MODEL is as for export_model.py, or OWNER/REPOSITORY/FILE.onnx for a file as published on Hugging Face.
The status is 1 if a model fails, needs the CPU or is outside its tolerance, or if none could be exported.
Where the dynamo exporter's optimizer writes a wrong file, the export is repeated without it.
Flags after "--" go to `vkfuse run`.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import export_model
import numpy as np
import onnxruntime
import torch
from harness import DEFAULT_BINARY, cell, failure, markdown_table, relative_error, run_vkfuse, saved_values

TIMM_FAMILIES = """
    cait_xxs24_224 coatnet_nano_rw_224 convnextv2_atto crossvit_tiny_240
    deit_tiny_distilled_patch16_224 densenet121 dla34 edgenext_xx_small efficientformerv2_s0 efficientvit_b0
    eva02_tiny_patch14_224 fastvit_t8 ghostnet_100 hrnet_w18_small inception_v3 levit_128s
    maxvit_pico_rw_256 mixnet_s mobilenetv4_conv_small mobilevit_xxs nf_regnet_b0 poolformer_s12 pvt_v2_b0
    regnety_002 repvgg_a0 resmlp_12_224 resnest14d swin_tiny_patch4_window7_224 tf_efficientnetv2_b0
    xcit_nano_12_p16_224
"""
TOLERANCES = {"fp32": 1e-3, "fp16": 1e-1}  # those of `vkfuse verify` for a whole model
PUBLISHED = "as published"
TOKENS = 32


@dataclass(frozen=True)
class Job:
    model: str
    exporter: str
    options: argparse.Namespace


def exported(job: Job) -> tuple[Path, dict[str, Path], list[Any]]:
    spec = export_model.Spec.parse(job.model)
    weights = "trained" if job.options.trained else "random"
    path = job.options.folder / weights / job.exporter / f"{spec.stem}.onnx"
    if not path.exists():
        export_model.export(export_model.load(spec, job.options.trained), spec.batch, path, job.exporter)
    return path, *saved_values(path)


def downloaded(job: Job) -> Path:
    from huggingface_hub import hf_hub_download

    owner, repository, file = job.model.split("/", 2)
    return Path(hf_hub_download(f"{owner}/{repository}", file))


def token_inputs(session: onnxruntime.InferenceSession, folder: Path) -> dict[str, Path]:
    """Two texts for an encoder, the second of them padded."""
    values = {
        "input_ids": np.random.default_rng(0).integers(1000, 20000, (2, TOKENS)),
        "attention_mask": (np.arange(TOKENS) < np.array([[TOKENS], [TOKENS // 2]])).astype(np.int64),
        "token_type_ids": np.zeros((2, TOKENS), np.int64),
    }
    files = {declared.name: folder / f"{declared.name}.npy" for declared in session.get_inputs()}
    folder.mkdir(parents=True, exist_ok=True)
    for name, file in files.items():
        np.save(file, values[name])
    return files


def open_session(path: Path) -> onnxruntime.InferenceSession:
    """Without its own optimizer, so that the answer is the file's."""
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.intra_op_num_threads = 1
    settings.log_severity_level = 4
    return onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])


def check(job: Job) -> tuple[dict[str, str], bool]:
    """A row of the table, and whether vkfuse passed. A file that cannot be made is not vkfuse's fault."""
    torch.set_num_threads(1)
    row = {"model": job.model, "exporter": job.exporter}
    try:
        path, inputs, answers = (downloaded(job), {}, []) if job.exporter == PUBLISHED else exported(job)
        session = open_session(path)
        inputs = inputs or token_inputs(session, job.options.folder / "inputs" / job.model)
        want = session.run(None, {name: np.load(file) for name, file in inputs.items()})
    except Exception as fault:
        return row | {"note": f"no valid export: {failure(fault)['failure'][:100]}"}, True
    if answers and not relative_error(want, answers) < TOLERANCES["fp32"]:
        if job.exporter == "dynamo":
            return check(replace(job, exporter="dynamo-unoptimized"))
        return row | {"note": "no valid export: ONNX Runtime's answer is not PyTorch's"}, True
    passed = True
    for precision in job.options.precisions:
        try:
            report, got = run_vkfuse(
                job.options.vkfuse, path, inputs, ["--precision", precision, *job.options.flags]
            )
        except Exception as fault:
            return row | {"note": failure(fault)["failure"]}, False
        error = relative_error(got, want)
        row.setdefault("dispatches", cell(report["dispatches"]))
        row.setdefault("CPU nodes", cell(report["cpu_nodes"]))
        row[f"{precision} error"] = cell(error, ".1e")
        passed &= error < TOLERANCES[precision] and (report["cpu_nodes"] == 0 or "cpu" in job.options.flags)
    return row, passed


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    families = [f"timm/{name}" for name in TIMM_FAMILIES.split()]
    parser.add_argument(
        "models", metavar="MODEL", nargs="*", default=families, help="default: timm's families"
    )
    parser.add_argument("--vkfuse", type=Path, default=DEFAULT_BINARY)
    parser.add_argument("--trained", action="store_true", help="download weights, instead of random ones")
    parser.add_argument(
        "--exporters", nargs="+", choices=export_model.EXPORTERS, default=export_model.EXPORTERS[:2]
    )
    parser.add_argument("--precisions", nargs="*", choices=TOLERANCES, default=list(TOLERANCES))
    parser.add_argument("--folder", type=Path, help="keep the exports here, and use those already there")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="models to work on at once")
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    return parser.parse_args(words[:end], argparse.Namespace(flags=words[end + 1 :]))


def main() -> int:
    options = parse_arguments()
    jobs = [
        Job(model, exporter, options)
        for model in options.models
        for exporter in ([PUBLISHED] if model.endswith(".onnx") else options.exporters)
    ]
    rows, failures = [], 0
    context = multiprocessing.get_context("spawn")  # PyTorch's threads do not survive a fork
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(options.jobs, context) as pool:
        options.folder = options.folder or Path(scratch)
        for row, passed in pool.map(check, jobs):
            print("ok  " if passed else "FAIL", *row.values(), file=sys.stderr, flush=True)
            rows.append(row)
            failures += not passed
    print(markdown_table(rows))
    return 1 if failures or not any("dispatches" in row for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
