"""optimize, dump-graph, verify, devices and ops."""

import json
from pathlib import Path

import numpy as np
from cli_support import Graph, cpu_island, two_layers


def test_optimize_and_dump_graph_need_no_driver(cli):
    cli.env["VK_DRIVER_FILES"] = cli.env["VK_ICD_FILENAMES"] = "/no/such/driver.json"
    model = two_layers().path
    report = cli.json("optimize", model)
    assert (report["nodes_before"], report["nodes_after"]) == (3, 2)
    assert "model.opt.json" in report["files"]
    assert all(Path(file).exists() for file in report["files"])
    assert "gpu" in cli("dump-graph", model).stdout


def test_no_fuse_opens_saved_groups(cli):
    graph = two_layers()
    cli("optimize", graph.path)
    assert cli.json("optimize", "model.opt.json", "--no-fuse")["nodes_after"] == 3
    report = cli.check(graph, "--no-fuse", model="model.opt.json")
    assert report["dispatches"] - report["conversions"] == 3


def test_a_pass_can_be_skipped_or_stopped_after(cli):
    model = two_layers().path
    passes = cli.json("optimize", model)["passes"]
    fusing = next(report["name"] for report in passes if report["nodes_after"] < report["nodes_before"])
    assert cli.json("optimize", model, "--disable-pass", fusing)["nodes_after"] == 3
    for after, count in ((passes[0]["name"], 3), (fusing, 2), ("all", 2)):
        assert len(cli.json("dump-graph", model, "--after", after)["nodes"]) == count
    assert f"did you mean '{fusing}'" in cli.error("dump-graph", model, "--after", fusing + "x", kind="usage")


def test_dump_graph_shows_placement_and_writes_shaders(cli):
    model = cpu_island().path
    lines = cli("dump-graph", model, "--shaders", "glsl").stdout.splitlines()
    assert any("square" in line and "cpu" in line for line in lines)
    assert any("conv2d" in line and "gpu" in line for line in lines)
    shaders = list(Path("glsl").iterdir())
    assert len(shaders) >= 2
    assert all("void main" in shader.read_text() for shader in shaders)


def test_dump_graph_places_a_node_that_needs_no_kernel(cli):
    g = Graph()
    first = g.conv(g.input("x", [1, 16, 8, 8]), 16)
    g.save(g.conv(g.op("concat", first, g.conv(first, 16, 3, padding=[1, 1]), axis=1), 16, 3))
    assert [node["placement"] for node in cli.json("dump-graph", g.path)["nodes"]] == ["gpu"] * 4


def test_dump_graph_formats(cli):
    model = two_layers().path
    assert cli("dump-graph", model, "--format", "dot").stdout.startswith("digraph")
    assert cli.json("dump-graph", model, "--format", "dot")["text"].startswith("digraph")
    assert cli.json("dump-graph", model, "-o", "graph.html", "--profile")["format"] == "html"
    assert "void main" in Path("graph.html").read_text()
    assert "microseconds" in cli("dump-graph", model, "--after", "all", "--profile", "--json").stdout


def test_verify_checks_every_pass_and_kernel(cli):
    graph = cpu_island()
    passes = [report["name"] for report in cli.json("optimize", graph.path)["passes"]]
    for precision in ("fp32", "fp16"):
        report = cli.json("verify", graph.path, "--precision", precision)
        assert (report["passed"], report["first_difference"]) == (True, None)
        assert [check["name"] for check in report["checks"] if check["kind"] == "pass"] == passes
        assert sum(check["kind"] == "kernel" for check in report["checks"]) >= 2
    assert cli.json("verify", graph.path, "--device", "cpu")["passed"]


def test_verify_locates_a_difference_from_the_expected_answer(cli):
    graph = two_layers()
    answer = graph.values["y"]
    np.save("y.npy", answer)
    command = ["verify", graph.path, *graph.input_flags, "--expect", "y=y.npy"]
    assert "agree" in cli(*command).stdout
    answer[0, 4, 2, 3] += 0.5
    np.save("y.npy", answer)
    first = cli.json(*command, status=1)["first_difference"]
    assert (first["kind"], first["name"], first["at"]) == ("expected", "y", [0, 4, 2, 3])
    assert abs(first["want"] - first["got"] - 0.5) < 1e-3
    assert "y[0,4,2,3]" in cli(*command, status=1).stdout
    cli(*command, "--tolerance", 0.9)


def test_devices_lists_what_run_chooses_from(cli):
    devices = cli.json("devices")["devices"]
    model = two_layers().path
    assert cli.json("run", model)["device"]["name"] == devices[0]["name"]
    assert cli.json("run", model, "--device", len(devices) - 1)["device"]["name"] == devices[-1]["name"]
    assert ("software device" in cli("run", model).stderr) == (devices[0]["type"] == "software")
    assert all(device["matrix"] or device["matrix_note"] for device in devices)
    assert "matrix kernels" in cli("devices").stdout


def test_ops_says_where_each_runs(cli):
    ops = {op["name"]: op for op in json.loads(cli("--json", "ops").stdout)["ops"]}
    assert ops["conv2d"]["placement"].startswith("gpu")
    assert "groups" in ops["conv2d"]["attrs"]
    assert len(cli("ops").stdout.splitlines()) == len(ops) + 1
