import json
from pathlib import Path

import numpy as np
import pytest
from cli_support import ROOT, Graph, cpu_island, two_layers
from PIL import Image


def test_report_has_every_key(cli):
    report = cli.check(two_layers(), "--repeat", 3, "--warmup", 2)
    assert set(report["device"]) == {"name", "type"}
    assert (report["precision"], report["tuning"], report["cpu_nodes"]) == ("fp32", None, 0)
    assert report["dispatches"] - report["conversions"] in (1, 2)
    assert report["arena_bytes"] >= report["live_bytes"]
    assert report["weight_bytes"] >= 4 * (12 * 27 + 5 * 108)
    assert (
        report["outputs"][0].items()
        >= {"dtype": "float32", "shape": [1, 5, 6, 6], "file": "out/y.npy"}.items()
    )
    timings = report["timings_ms"]
    assert set(timings) == {"load", "optimize", "device", "compile", "gpu", "wall"}
    for kind in ("gpu", "wall"):
        assert 0 < timings[kind]["min"] <= timings[kind]["median"] <= timings[kind]["p95"]


def test_random_inputs_are_announced_and_follow_the_seed(cli):
    model = two_layers().path
    done = cli("run", model, "--device", "cpu")
    assert "random" in done.stderr
    assert "y: float32[1,5,6,6], from" in done.stdout
    first, again, other = (
        cli.json("run", model, "--device", "cpu", "--seed", seed)["outputs"] for seed in (1, 1, 2)
    )
    assert first == again != other


def open_batch():
    g = Graph()
    g.op("add", g.input("a", [3, 4]), g.input("b", [3, 1]), name="y")
    for entry in g.file["inputs"]:
        entry["shape"] = ["batch", entry["shape"][1]]
    return g.save("y")


def test_open_dimensions_bind_from_flags_or_files(cli):
    graph = open_batch()
    cli.check(graph)
    for flag in ("a=5x4", "batch=5"):
        assert cli.json("run", graph.path, "--shape", flag)["outputs"][0]["shape"] == [5, 4]
    assert "--shape a=1x4" in cli.error("run", graph.path, kind="usage")


@pytest.mark.parametrize(
    ("flags", "kind", "cause"),
    [
        (["--shape", "a=5x3"], "invalid", "cannot be [5,3]"),
        (["--shape", "a=5x4", "--shape", "b=6x1"], "invalid", "cannot be [6,1]"),
        (["--shape", "a=5xx4"], "usage", "not a shape"),
        (["--shape", "a=-1x4"], "usage", "not a shape"),
        (["--shape", "a=99999999999x4"], "invalid", "99999999999"),
        (["--shape", "c=5x4"], "usage", "no input 'c'"),
        (["--input", "a=in0.npy"], "usage", "--input b=FILE"),
        (["--input", "aa=in0.npy"], "usage", "did you mean 'a'"),
        (["--input", "a=in0.npy", "--input", "a=in0.npy"], "usage", "twice"),
        (["--input", "in0.npy", "--input", "in1.npy", "--input", "in1.npy"], "usage", "too many"),
        (["--input", "absent.npy"], "invalid", "absent.npy"),
        (["--shape", "a=5x4", "--keep-fp32", "z"], "usage", "'z'"),
        (["--shape", "a=5x4", "--device", "no such card"], "usage", "or cpu"),
    ],
)
def test_a_bad_input_is_named_and_nothing_is_written(cli, flags, kind, cause):
    assert cause in cli.error("run", open_batch().path, *flags, "--output-dir", "out", kind=kind)
    assert not Path("out").exists()


def test_unnamed_and_raw_files_fill_the_inputs_in_order(cli):
    graph = open_batch()
    graph.values["b"].tofile("b=1.bin")
    graph.input_flags = ["--input", "./b=1.bin", "--input", "a=in0.npy"]
    cli.check(graph)


def test_a_default_is_a_constant_until_a_file_replaces_it(cli):
    g = Graph()
    scale = g.input("scale", [2], default=g.constant([10, 20]))
    g.save(g.op("mul", g.input("x", [3, 2]), scale, name="y"))
    cli("optimize", g.path)
    for model in (g.path, "model.opt.json"):
        cli.check(g, model=model)
        cli("run", model, "--input", "in1.npy", "--output-dir", "out")
        np.testing.assert_allclose(np.load("out/y.npy"), g.values["x"] * [10, 20], rtol=1e-6)


def test_an_input_that_decides_a_shape_needs_a_value(cli):
    inputs = [{"name": "x", "dtype": "float32", "shape": [6]}, {"name": "to", "dtype": "int64", "shape": [2]}]
    nodes = [{"op": "reshape", "inputs": ["x", "to"], "outputs": ["y"]}]
    Path("model.json").write_text(
        json.dumps({"vkfuse": 1, "inputs": inputs, "nodes": nodes, "outputs": ["y"]})
    )
    assert "--input to=FILE" in cli.error("run", "model.json", kind="usage")
    np.save("x.npy", np.arange(6, dtype=np.float32))
    np.save("to.npy", np.array([3, 2]))
    cli("run", "model.json", "--input", "x.npy", "--input", "to.npy", "--output-dir", "out")
    assert np.load("out/y.npy").tolist() == [[0, 1], [2, 3], [4, 5]]


def test_outputs_may_be_inputs_constants_or_empty_and_get_safe_names(cli):
    g = Graph()
    x = g.input("x", [5])
    empty = g.op("relu", g.input("none", [0, 3]))
    g.save(x, g.constant([1, 2]), empty, g.op("relu", x, name="../a/b"), g.op("hardswish", x, name="../A/b"))
    for flags in ([], ["--device", "cpu"]):
        files = [Path(output["file"]) for output in cli.check(g, *flags)["outputs"]]
        assert {file.parent for file in files} == {Path("out")}
        assert len({file.name.lower() for file in files}) == 5


def test_cut_at_drops_the_rest(cli):
    graph = two_layers()
    graph.outputs = ["act"]
    cli.check(graph, "--cut-at", "act")


def test_flags_for_an_input_that_the_cut_drops_are_ignored(cli):
    g = Graph()
    g.save(g.op("add", g.op("relu", g.input("a", [3]), name="act"), g.input("b", [3])))
    g.outputs = ["act"]
    cli.check(g, "--cut-at", "act", "--shape", "b=3")
    assert "drops input 'b'" in cli("run", g.path, *g.input_flags, "--cut-at", "act").stderr


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_an_output_that_is_not_finite_is_warned_of(cli):
    g = Graph()
    g.save(g.op("div", g.input("x", [4]), g.constant([1, 0, 1, 1]), name="y"))
    done = cli("run", g.path, "--json", "--quiet", "--device", "cpu")
    assert "'y' is not finite" in done.stderr
    assert json.loads(done.stdout)["outputs"][0]["not_finite"] == 1


def test_a_flag_that_has_no_effect_is_warned_of(cli):
    model = two_layers().path
    assert "ignores --precision" in cli("run", model, "--device", "cpu", "--precision", "fp16").stderr
    assert "is the CPU" in cli.error("run", model, "--device", "cpu", "--require-gpu", kind="usage")
    cli("tune", model, "--budget", 0.1, "-o", "tuned.json")
    assert cli.json("run", model, "--tuning", "tuned.json")["tuning"] == "tuned.json"
    done = cli("run", cpu_island().path, "--tuning", "tuned.json", "--json")
    assert json.loads(done.stdout)["tuning"] is None
    assert "tuned.json is not used" in done.stderr


def test_profile_rows_add_up(cli):
    graph = two_layers()
    report = cli.check(graph, "--profile")
    profile = report["profile"]
    assert len(profile["kernels"]) == report["dispatches"]
    assert sum(row["ms"] for row in profile["kernels"]) == pytest.approx(
        profile["gpu_ms"] + profile["overhead_ms"]
    )
    assert sum(row["share"] for row in profile["kernels"]) == pytest.approx(1)
    assert any({"stem", "act"} <= set(row["nodes"]) and row["gflop_per_s"] > 0 for row in profile["kernels"])
    assert "overhead" in cli("run", graph.path, "--profile").stdout
    assert "timestamps" in cli.error("run", graph.path, "--profile", "--device", "cpu", kind="usage")


def test_trace_has_start_up_and_every_kernel(cli):
    report = cli.check(two_layers(), "--trace", "trace.json")
    slices = [
        event for event in json.loads(Path("trace.json").read_text())["traceEvents"] if event["ph"] == "X"
    ]
    assert all(event["ts"] >= 0 and event["dur"] >= 0 for event in slices)
    assert {e["name"] for e in slices if e["cat"] == "host"} == {
        "load",
        "optimize",
        "device",
        "compile",
        "run",
    }
    assert sum(event["cat"] == "kernel" for event in slices) == report["dispatches"]


def test_the_first_command_of_the_readme(cli):
    lines = cli("run", ROOT / "models/digits.onnx", "--input", ROOT / "models/seven.png").stdout.splitlines()
    assert "seven" in lines[1]


def colour_classifier():
    """Scores the mean of each channel."""
    g = Graph()
    weight = g.constant(np.eye(3)[:, :, None, None] * np.ones((4, 4)) / 16)
    Path("labels.txt").write_text("red\ngreen\nblue\n")
    return g.save(g.op("conv2d", g.input("x", [1, 3, 4, 4]), weight, name="y")).path


def test_a_picture_gets_labels(cli):
    model = colour_classifier()
    Image.new("RGB", (20, 12), (255, 51, 0)).save("orange.png")
    top = cli.json("run", model, "--input", "orange.png", "--labels", "labels.txt")["outputs"][0]["top"]
    assert [(guess["label"], round(guess["score"], 3)) for guess in top] == [
        ("red", 1),
        ("green", 0.2),
        ("blue", 0),
    ]
    assert top[0]["probability"] == pytest.approx(np.e / np.exp([1, 0.2, 0]).sum(), rel=1e-3)

    flags = [
        "--channels",
        "bgr",
        "--mean",
        "0.5",
        "--std",
        "0.5,0.5,0.25",
        "--resize",
        6,
        "--crop",
        4,
        "--top",
        1,
    ]
    done = cli("run", model, "--input", "orange.png", *flags, "--json")
    (best,) = json.loads(done.stdout)["outputs"][0]["top"]
    assert (best["index"], best["label"], round(best["score"], 3)) == (2, None, 2)
    assert "orange.png: " in done.stderr

    Path("labels.txt").write_text("one\ntwo\n")
    assert "2 labels" in cli.error("run", model, "--labels", "labels.txt", kind="usage")


def test_a_picture_comes_out_as_a_picture(cli):
    g = Graph()
    g.save(g.op("sub", g.constant(1), g.input("x", [1, 3, 6, 8]), name="y"))
    Image.new("RGB", (8, 6), (255, 55, 0)).save("in.png")
    (output,) = cli.json("run", g.path, "--input", "in.png", "--output-dir", "out")["outputs"]
    with Image.open(output["png"]) as picture:
        assert (picture.size, picture.getpixel((0, 0))) == ((8, 6), (0, 200, 255))
