"""`compile`, `selftest`, and what only some devices have or lack."""

import json
import socket
from pathlib import Path

import numpy as np
from cli_support import Graph, mock, two_layers


def test_compile_submits_nothing_and_leaves_a_run_nothing_to_compile(cli):
    graph = two_layers()
    plain = dict(cli.env)
    mock(cli, "no_submissions")
    report = cli.json("compile", graph.path, "--precision", "fp16")
    assert report["pipelines"]
    assert all({"name", "variant", "registers", "spills"} <= set(entry) for entry in report["pipelines"])
    assert "spills" in cli("compile", graph.path, "--precision", "fp16", "--stats").stdout
    cli.env = plain

    def modules():
        files = [path for path in Path(".cache").rglob("*") if path.is_file()]
        return {path for path in files if b"\x03\x02\x23\x07" in path.read_bytes()}

    before = modules()
    assert len(before) >= len(report["pipelines"])
    assert cli.check(graph, "--precision", "fp16", tolerance=1e-2)["dispatches"] == report["dispatches"]
    assert modules() == before


def test_selftest_turns_off_a_family_that_is_wrong_until_it_is_right(cli):
    def turned_off():
        return cli.json("devices")["devices"][0]["turned_off"]

    plain = dict(cli.env)
    mock(cli, "wrong_sums")
    report = cli.json("selftest", "--budget", 0, "--no-matrix", status=1)
    assert [entry["family"] for entry in report["families"] if not entry["passed"]] == ["tiled-attention"]
    assert turned_off() == ["tiled-attention"]
    assert "tiled-attention" in cli("devices").stdout

    cli.env = plain
    cli("selftest", "--budget", 1, "-o", "report.json")
    assert turned_off() == []
    text = Path("report.json").read_text()
    report = json.loads(text)
    families = {entry["family"] for entry in report["families"] if entry["variants"] > 0}
    assert families >= {"elementwise", "fma", "tiled", "plane", "pair", "row", "scan", "rank", "recurrence"}
    assert report["graphs"][0]["gpu_ms"] > 0
    assert report["kernels"][0]["variants"][0]["terms"]
    assert all(
        secret not in text
        for secret in (str(Path.cwd()), f'"{socket.gethostname()}"', str(Path.home()) + "/")
    )


def test_what_exceeds_the_memory_budget_is_named(cli):
    g = Graph()
    g.save(g.op("relu", g.input("x", [3_000_000])))
    mock(cli, "tight_budget")
    assert "12.0 MB for inputs, where 1.0 MB are free" in cli.error("run", g.path, kind="device")


def test_a_device_s_own_halves_round_as_ours_do(cli):
    g = Graph()
    x = g.input("x", [1, 16, 32, 32])
    g.values[x] *= np.exp2(np.arange(-28, 4), dtype=np.float32)
    identity = g.constant(np.eye(16).reshape(16, 16, 1, 1))
    g.save(g.op("conv2d", g.op("relu", g.op("conv2d", x, identity)), identity))
    flags = ("--precision", "fp16", "--no-matrix", "--no-cache")
    by_hand = np.load(cli.check(g, *flags, tolerance=1e-2)["outputs"][0]["file"])
    mock(cli, "native_halves")
    del cli.env["VKFUSE_VALIDATE"]  # since the layer sees the real device
    np.testing.assert_array_equal(
        np.load(cli.check(g, *flags, tolerance=1e-2)["outputs"][0]["file"]), by_hand
    )
    cli("dump-graph", g.path, *flags, "--device", 0, "--shaders", "glsl")
    assert any("packFloat2x16" in path.read_text() for path in Path("glsl").iterdir())
