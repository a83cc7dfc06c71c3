"""Sizes that vary, and state, from the command line."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from cli_support import mock

W = np.random.default_rng(0).normal(size=(4, 4)).astype(np.float32)
CACHED = """g (float[b, s, 4] x, float[b, old, 4] past) => (float[b, 1, 4] y, float[b, all, 4] present) {
    new = MatMul(x, w)  present = Concat<axis=1>(past, new)  y = ReduceMean<axes=[1]>(present) }"""
POOLED = "g (float[1, s, 4] x) => (float[1, 1, 4] y) { p = MatMul(x, w)  y = ReduceMean<axes=[1]>(p) }"


def save(text):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}')
    model.graph.initializer.append(onnx.numpy_helper.from_array(W, "w"))
    onnx.save(model, "model.onnx")
    return "model.onnx"


def folder(lengths):
    Path("in").mkdir()
    values = [
        np.random.default_rng(i).normal(size=(1, n, 4)).astype(np.float32) for i, n in enumerate(lengths)
    ]
    for i, x in enumerate(values):
        np.save(f"in/{i}.npy", x)
    return values


def assert_means(report, sequences):
    for result, x in zip(report["results"], sequences, strict=True):
        (output,) = result["outputs"]
        np.testing.assert_allclose(np.load(output["file"]), (x @ W).mean(1, keepdims=True), atol=1e-5)


@pytest.mark.parametrize(
    ("text", "flags", "compilations"),
    [
        (POOLED, [], 3),
        (POOLED.replace("float[1, s, 4]", "float[]"), [], 3),
        (POOLED, ["--shape", "s=1..32"], 2),
        (POOLED, ["--shape", "x=1x20..30x4"], 1),
    ],
)
def test_many_lengths_take_few_compilations(cli, text, flags, compilations):
    values = folder([5, 9, 3, 16, 30, 17, 2, 5])
    report = cli.json("run", save(text), "--input", "in", "--output-dir", "out", *flags)
    assert_means(report, values)
    assert (report["compilations"], report["pinned"]) == (compilations, [])


@pytest.mark.parametrize("flags", [[], ["--repeat", 3], ["--input", "past=first.npy"], ["--device", "cpu"]])
def test_a_carried_output_is_the_next_input_and_is_not_listed(cli, flags):
    values = folder([3, 1, 1, 2, 1])
    start = np.ones((1, 2 * ("--input" in flags), 4), np.float32)
    np.save("first.npy", start @ W)
    report = cli.json(
        "run", save(CACHED), "--input", "in", "--carry", "pre*ent=pa*t", "--output-dir", "out", *flags
    )
    assert_means(report, [np.concatenate([start, *values[: i + 1]], 1) for i in range(len(values))])
    assert not list(Path("out").rglob("present*"))


def test_a_bad_file_ends_a_sequence(cli):
    folder([3, 1, 1])
    Path("in/1.npy").write_bytes(b"cut short")
    assert "1.npy" in cli.error(
        "run", save(CACHED), "--input", "in", "--carry", "present=past", kind="invalid"
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--carry", "present"], "OUT=IN"),
        (["--carry", "presnet=past"], "did you mean 'present'"),
        (["--carry", "present=pats"], "did you mean 'past'"),
        (["--carry", "*=past"], "both"),
        (["--carry", "present=past", "--batch", 2], "leave out --batch"),
        (["--shape", "s=9..2"], "is empty"),
        (["--shape", "s=1...9"], "not a shape"),
        (["--shape", "z=1..9"], "no input 'z'"),
    ],
)
def test_bad_flags(cli, flags, words):
    folder([2])
    assert words in cli.error("run", save(CACHED), "--input", "in", *flags, kind="usage")


def test_optimize_and_dump_leave_open_what_nothing_binds(cli):
    values = folder([2, 7])
    assert cli.json("optimize", save(POOLED), "-o", "open.json")["pinned"] == []
    assert json.loads(Path("open.json").read_text())["inputs"][0]["shape"] == [1, "s", 4]
    assert_means(cli.json("run", "open.json", "--input", "in", "--output-dir", "out"), values)
    for kind in ("text", "json", "dot", "html"):
        assert "mat_mul" in cli("dump-graph", "open.json", "--format", kind).stdout

    save("g (float[1, s, 4] x) => (float[1, s, 4] y) { [norm] y = LpNormalization<axis=1>(x) }")
    assert "pinned: s, by node 'norm'" in cli("optimize", "model.onnx", "--explain").stdout


def test_commands_take_a_range(cli):
    folder([11])
    ranged = [save(POOLED), "--shape", "s=2..40"]
    ran, compiled = cli.json("run", *ranged), cli.json("compile", *ranged)
    assert ran["outputs"][0]["shape"] == [1, 1, 4]
    assert compiled["compilations"] > 1
    assert compiled["dispatches"] == ran["dispatches"]
    report = cli.json("verify", *ranged, "--input", "in/0.npy")
    assert report["passed"] and report["checks"][-1]["name"] == "y, padded"
    cli("tune", *ranged, "--budget", 0.1, "-o", "tuned.json")
    assert cli.json("run", *ranged, "--tuning", "tuned.json")["tuning"] == "tuned.json"


def test_state_grows_in_memory_that_the_host_cannot_reach(cli):
    values = folder([3, 1, 1, 1, 1, 1, 1])
    mock(cli, "discrete")
    report = cli.json(
        "run", save(CACHED), "--input", "x=in", "--carry", "present=past", "--output-dir", "out"
    )
    assert_means(report, [np.concatenate(values[: i + 1], 1) for i in range(len(values))])


def test_compile_builds_every_part_of_a_range(cli):
    assert cli.json("compile", save(POOLED), "--shape", "s=1..32")["compilations"] == 2
