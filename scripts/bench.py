#!/usr/bin/env python3
"""Time vkfuse beside other engines on one GPU, check every answer, and print a Markdown table.

MODEL is as for export_model.py, with calibrated random weights. Models are exported and compiled in
parallel; then one thing is timed at a time. Errors are relative L2, against PyTorch's fp32 on the CPU.
Words after `--` go to every vkfuse command.

  cudnn        PyTorch in fp16, channels-last, batch norms folded, cudnn.benchmark, replayed as a CUDA graph
  compiled     the same after torch.compile with freezing
  fp32         as cudnn, but in fp32 and PyTorch's default layout, with TF32 for convolutions
  ncnn         ncnn's Vulkan back end, host to host (pip install ncnn pnnx)

--fronts adds a table of vkfuse.Session, the provider and ONNX Runtime's WebGPU provider, host to host.
It needs the wheel, onnxruntime and onnxruntime-ep-webgpu.

--sizes and --decoder add a table of bench_sizes.py or bench_decoder.py, and take its arguments in quotes.
"""

import argparse
import functools
import json
import multiprocessing
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import fronts
import harness
import numpy as np
import peers
import torch
from export_model import Spec, export, load
from harness import cell

MODELS = ("mobilenet_v2", "mobilenet_v3_large", "efficientnet_b0", "resnet50")
PEERS = ("cudnn", "compiled", "fp32", "ncnn")
TURN_SECONDS = 90
Result = dict[str, Any]


def log(text: str) -> None:
    print(f"{time.strftime('%X')} {text}", file=sys.stderr, flush=True)


def model_file(options: argparse.Namespace, spec: Spec) -> Path:
    return Path(options.work, f"{spec.stem}.onnx")


def peer_function(peer: str, model: Path) -> Callable[..., peers.Timed]:
    if peer == "ncnn":
        return functools.partial(peers.ncnn_vulkan, model.with_suffix(".ncnn"))
    return {"cudnn": peers.cudnn, "compiled": peers.compiled, "fp32": peers.fp32}[peer]


def work(options: argparse.Namespace, spec: Spec, peer: str | None, pipe: Connection) -> None:
    """Exports the model, or times a peer on it. Sends "ready", waits for its turn, and sends a result."""

    @functools.cache
    def wait_for_turn() -> None:
        pipe.send("ready")
        pipe.recv()

    result: Result = {}
    try:
        torch.set_num_threads(options.threads)
        model = load(spec, trained=False)
        if peer:
            # The seed gives the weights and the input of the export, and so its answer.
            inputs = list(model.sample(spec.batch).values())
            with torch.no_grad():
                function = peer_function(peer, model_file(options, spec))
                result["ms"], result["outputs"] = function(
                    model.module, inputs, options.repeat, wait_for_turn
                )
        else:
            export(model, spec.batch, model_file(options, spec))
    except Exception as fault:  # a peer may fail in any way, and must not take the other rows with it
        result = harness.failure(fault)
    wait_for_turn()
    pipe.send(result)


class Worker:
    def __init__(self, options: argparse.Namespace, spec: Spec, peer: str | None) -> None:
        # Forking is safe, as this process never touches CUDA, and spares each worker the import of torch.
        context = multiprocessing.get_context("fork")
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=work, args=(options, spec, peer, far_end))
        self.process.start()
        far_end.close()
        self.fault: Result = {}

    def receive(self, seconds: float) -> Any:
        try:
            if self.pipe.poll(max(seconds, 0)):
                return self.pipe.recv()
            self.fault = {"failure": "out of time"}
        except (EOFError, OSError):
            self.fault = {"failure": "its process died"}
        self.process.kill()
        return self.fault

    def take_turn(self) -> Result:
        if self.fault or not self.process.is_alive():
            return self.fault or {"failure": "its process died"}
        self.pipe.send("go")
        result: Result = self.receive(TURN_SECONDS)
        self.process.kill()
        self.process.join()
        return result


def time_vkfuse(options: argparse.Namespace, model: Path, flags: list[str], tuned: bool) -> Result:
    inputs, answers = harness.saved_values(model)
    flags = [*flags, *options.flags]
    tuning: object = "none"
    if tuned:
        tuning = model.with_suffix(".tuning.json")
        Path(str(tuning)).unlink(missing_ok=True)
        found = harness.call_vkfuse(
            options.vkfuse, "tune", model, *flags, "--budget", options.tune, "-o", tuning
        )
        model.with_suffix(".variants.json").write_text(json.dumps(found))  # for fit_machine.py
    with tempfile.TemporaryDirectory() as cache:
        run = functools.partial(harness.run_vkfuse, options.vkfuse, model, inputs)
        common = [*flags, "--tuning", tuning, "--cache-dir", cache, "--warmup", peers.WARMUP]
        cold = run([*common, "--profile", "--repeat", 20])[0]
        report, outputs = run([*common, "--repeat", options.repeat])
    kernels = cold["profile"]["kernels"]
    return report | {
        "error": harness.relative_error(outputs, answers),
        "cold_compile_ms": cold["timings_ms"]["compile"],
        "gflop": sum(kernel["gflop_per_s"] * kernel["ms"] for kernel in kernels) / 1000,
        "megabytes": sum(kernel["gb_per_s"] * kernel["ms"] for kernel in kernels),
        "profile": cold["profile"],
    }


def time_front(options: argparse.Namespace, front: str, model: Path) -> Result:
    words = (sys.executable, fronts.__file__, front, model, options.precisions[0], options.repeat)
    try:
        return dict(json.loads(subprocess.check_output(list(map(str, words)), timeout=TURN_SECONDS)))
    except (subprocess.SubprocessError, ValueError) as fault:
        return harness.failure(fault)


def measure(options: argparse.Namespace, spec: Spec, workers: dict[str | None, Worker]) -> Result:
    model = model_file(options, spec)
    results = {peer: worker.take_turn() for peer, worker in workers.items()}
    row: Result = {"model": str(spec), "peers": results, "runs": {}} | results.pop(None, {})
    if not model.exists():
        return row | {"peers": {}}
    answers = harness.saved_values(model)[1]
    for result in results.values():
        outputs = result.pop("outputs", [])
        if [output.size for output in outputs] == [answer.size for answer in answers]:
            result["error"] = harness.relative_error(outputs, answers)
    first = options.precisions[0]
    settings = [(precision, "", False) for precision in options.precisions]
    settings += [(first, variant, False) for variant in options.variant]
    settings += [(first, variant, True) for variant in ("", *options.tuned_variant) if options.tune]
    for precision, variant, tuned in settings:
        name = " ".join(filter(None, (precision, "tuned" * tuned, variant)))
        try:
            flags = ["--precision", precision, *shlex.split(variant)]
            row["runs"][name] = time_vkfuse(options, model, flags, tuned)
        except Exception as fault:
            row["runs"][name] = harness.failure(fault)
    if options.fronts:
        row["fronts"] = {front: time_front(options, front, model) for front in fronts.FRONTS}
    return row


def is_right(run: Result, row: Result) -> bool:
    in_halves = (row["peers"].get(peer, {}).get("error", 0) for peer in ("cudnn", "compiled"))
    allowed = max(1e-2, *(2 * np.nan_to_num(error) for error in in_halves))
    return bool(run["error"] <= (allowed if run["precision"] == "fp16" else 1e-3))


def table_line(row: Result, name: str, run: Result) -> dict[str, str]:
    line = {"model": row["model"], "vkfuse": name}
    times = {key: (run.get("timings_ms", {}).get(key) or {}).get("median") for key in ("gpu", "wall")}
    line |= {f"{key} ms": cell(value, ".3f") for key, value in times.items()}
    line |= {"dispatches": cell(run.get("dispatches")), "cpu nodes": cell(run.get("cpu_nodes"))}
    line |= {"GFLOP": cell(run.get("gflop"), ".2f"), "MB moved": cell(run.get("megabytes"), ".0f")}
    line["compile ms, cold"] = cell(run.get("cold_compile_ms"), ".0f")
    line["warm"] = cell(run.get("timings_ms", {}).get("compile"), ".0f")
    for peer, result in row["peers"].items():
        key = "wall" if peer == "ncnn" else "gpu"
        ours, theirs = times[key], result.get("ms")
        line[f"{peer} ms"] = cell(theirs, ".3f")
        line[f"{key} / {peer}"] = cell(ours / theirs if ours and theirs else None, ".2f")
    line["error"] = cell(run.get("error"), ".1e") + (
        " WRONG" if "error" in run and not is_right(run, row) else ""
    )
    return line | {f"{peer} error": cell(result.get("error"), ".1e") for peer, result in row["peers"].items()}


def fronts_line(row: Result) -> dict[str, str]:
    wall = next(iter(row["runs"].values())).get("timings_ms", {}).get("wall", {}).get("median", np.nan)
    ms = {front: result.get("ms", np.nan) for front, result in row["fronts"].items()}
    line = {"model": row["model"], "wall ms": cell(wall, ".3f")}
    line |= {f"{front} ms": cell(value, ".3f") for front, value in ms.items()}
    line["session - wall"] = cell(ms["session"] - wall, ".3f")
    line["provider / webgpu"] = cell(ms["provider"] / ms["webgpu"], ".3f")
    return line | {f"{front} error": cell(part.get("error"), ".1e") for front, part in row["fronts"].items()}


def report(rows: list[Result]) -> str:
    lines = [table_line(row, name, run) for row in rows for name, run in row["runs"].items()]
    notes = [
        f"- {row['model']}, {name}: {part['failure']}"
        for row in rows
        for name, part in ({"export": row} | row["peers"] | row["runs"] | row.get("fronts", {})).items()
        if "failure" in part
    ]
    if from_python := [fronts_line(row) for row in rows if "fronts" in row]:
        notes = [harness.markdown_table(from_python), "", *notes]
    return "\n".join([harness.markdown_table(lines), "", *notes])


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("models", metavar="MODEL", nargs="*", type=Spec.parse, default=[Spec(name) for name in MODELS])
    add("--vkfuse", type=Path, default=harness.DEFAULT_BINARY, help="the binary")
    add("--precisions", nargs="+", choices=("fp16", "fp32"), default=["fp16"])
    add("--peers", nargs="*", choices=PEERS, default=PEERS[:2])
    add("--fronts", action="store_true", help="time the calls from Python too")
    add("--sizes", action="append", default=[], metavar="WORDS", help="add a model in a range of shapes")
    add("--decoder", action="append", default=[], metavar="WORDS", help="add a language model, and llama.cpp")
    add("--tune", type=int, metavar="SECONDS", help="add a row after `vkfuse tune` with this budget")
    add(
        "--variant", action="append", default=[], metavar="FLAGS", help="add a row, as in --variant=--no-fuse"
    )
    add("--tuned-variant", action="append", default=[], metavar="FLAGS", help="the same, after --tune")
    add("--repeat", type=int, default=200)
    add("--work", type=Path, default=Path("build/bench"), help="keeps exports and compiled kernels")
    add("--json", type=Path, help="rewritten after each model (default: WORK/results.json)")
    add("--prepare-seconds", type=int, default=300, help="give up on whatever is not prepared by then")
    cut = words.index("--") if "--" in words else len(words)
    options = parser.parse_args(words[:cut])
    options.flags = words[cut + 1 :]
    options.json = options.json or options.work / "results.json"
    options.threads = min(4, max(1, len(os.sched_getaffinity(0)) // len(options.models)))
    if not os.access(options.vkfuse, os.X_OK):
        parser.error(f"{options.vkfuse} is not a program; run scripts/build, or give --vkfuse")
    return options


def main() -> int:
    options = parse_arguments(sys.argv[1:])
    options.work.mkdir(parents=True, exist_ok=True)
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(options.work.resolve() / "inductor")
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", str(options.threads))
    os.environ["__GL_SHADER_DISK_CACHE"] = "0"  # NVIDIA's own cache would make a cold start warm
    deadline = time.monotonic() + options.prepare_seconds
    log(f"preparing {len(options.models)} models")
    teams = {}
    for spec in options.models:
        jobs = [*([] if model_file(options, spec).exists() else [None]), *options.peers]
        teams[spec] = {job: Worker(options, spec, job) for job in jobs}
    everyone = [worker for team in teams.values() for worker in team.values()]
    rows: list[Result] = []
    try:
        for worker in everyone:
            worker.receive(deadline - time.monotonic())
        for spec, team in teams.items():
            rows.append(measure(options, spec, team))
            options.json.write_text(json.dumps(rows, indent=1))
            log(report(rows[-1:]).split("\n", 2)[2].strip())
    finally:
        for worker in everyone:
            worker.process.kill()
    print(report(rows), flush=True)
    for script, tables in (("bench_sizes.py", options.sizes), ("bench_decoder.py", options.decoder)):
        for words in tables:
            print(f"\n{words}\n", flush=True)
            command = [sys.executable, str(Path(__file__).with_name(script)), f"--vkfuse={options.vkfuse}"]
            subprocess.run([*command, *shlex.split(words)], check=True)
    runs = [(run, row) for row in rows for run in row["runs"].values() or [row]]
    for row in rows:
        ours = [part for front, part in row.get("fronts", {}).items() if front != "webgpu"]
        runs += [(part | {"precision": options.precisions[0]}, row) for part in ours]
    return 0 if all("error" in run and is_right(run, row) for run, row in runs) else 1


if __name__ == "__main__":
    sys.exit(main())
