"""Each fusion gives NumPy's answer in as few kernels as it should, however the model is run."""

import json
from pathlib import Path

import pytest
from cli_support import Graph, cpu_island

IMAGE = [1, 7, 6, 5]


def clamps(first, second):
    return lambda g: [g.op("clamp", g.op("clamp", g.input("x", [3, 11]), **first), **second)]


def clamp_binary_clamp(op):
    def build(g):
        right = g.op("clamp", g.input("x", IMAGE), min=0.25, max=3)
        return [g.op("relu", g.op(op, g.input("z", [7, 1, 1]), right))]

    return build


def pointwise_binary_clamp(op):
    def build(g):
        conv = g.conv(g.input("x", IMAGE), 9)
        return [g.op("hardtanh", g.op(op, conv, g.input("z", [1, 9, 6, 5], low=1)), min=-3, max=4)]

    return build


def depthwise_hardswish(stride):
    def build(g):
        conv = g.conv(g.input("x", IMAGE), 7, 3, groups=7, padding=[1, 1], stride=[stride, stride])
        return [g.op("hardswish", conv)]

    return build


def spelled_out_hardswish(g):
    conv = g.conv(g.input("x", IMAGE), 7, 3, groups=7, padding=[1, 1])
    gate = g.op("clamp", g.op("add", conv, g.constant(3)), min=0, max=6)
    return [g.op("div", g.op("mul", conv, gate), g.constant(6))]


def large_depthwise(g):
    conv = g.conv(g.input("x", [2, 3, 13, 10]), 3, 7, bias=False, groups=3, padding=[3, 3], stride=[2, 2])
    return [g.op("relu", conv)]


def skip_connection(g):
    conv = g.conv(g.input("x", IMAGE), 7)
    return [g.op("add", g.conv(g.op("relu", conv), 7), conv)]


def conv_is_an_output(g):
    conv = g.conv(g.input("x", IMAGE), 4)
    return [g.op("relu", conv), conv]


def cast_and_back(g):
    return [g.op("relu", g.op("copy", g.op("copy", g.input("x", [4, 9]), dtype="int32"), dtype="float32"))]


# name: (the graph's outputs, the most kernels that it may take)
CASES = {
    "clamps that overlap": (clamps({"min": 0, "max": 4}, {"min": -2, "max": 2}), 1),
    "clamps that are disjoint": (clamps({"min": -3, "max": -2}, {"min": 1, "max": 4}), 1),
    "a clamp with min above max": (clamps({"min": 2, "max": -1}, {"min": -3}), 1),
    "clamps with one bound each": (clamps({"max": 3}, {"min": -2}), 1),
    **{f"clamp {op} clamp": (clamp_binary_clamp(op), 1) for op in ("add", "sub", "mul", "div")},
    **{f"pointwise {op} clamp": (pointwise_binary_clamp(op), 1) for op in ("add", "sub", "mul", "div")},
    "pointwise on the right": (lambda g: [g.op("sub", g.input("z", [5]), g.conv(g.input("x", IMAGE), 9))], 1),
    "grouped pointwise": (lambda g: [g.op("relu", g.conv(g.input("x", [1, 6, 4, 5]), 10, groups=2))], 1),
    "depthwise hardswish": (depthwise_hardswish(1), 1),
    "strided depthwise hardswish": (depthwise_hardswish(2), 1),
    "hardswish spelled out": (spelled_out_hardswish, 1),
    "large depthwise": (large_depthwise, 1),
    "conv feeds relu and a skip": (skip_connection, 3),
    "conv is also an output": (conv_is_an_output, 2),
    "copy that does nothing": (lambda g: [g.op("relu", g.op("copy", g.conv(g.input("x", IMAGE), 3)))], 1),
    "copy that broadcasts": (
        lambda g: [g.op("relu", g.op("copy", g.input("x", [5, 1]), shape=[2, 5, 3]))],
        1,
    ),
    "copy that casts": (cast_and_back, 1),
}


def check_every_way(cli, graph):
    """Returns the reports of the runs on the device, the ordinary one first."""
    cli.check(graph, "--device", "cpu")
    cli("optimize", graph.path)
    return [
        cli.check(graph),
        cli.check(graph, "--no-fuse"),
        cli.check(graph, "--precision", "fp16", tolerance=1e-2),
        cli.check(graph, "--limits", "minimal", model="model.opt.json"),
    ]


@pytest.mark.parametrize("name", CASES)
def test_fusion(cli, name):
    build, most_kernels = CASES[name]
    g = Graph()
    reports = check_every_way(cli, g.save(*build(g)))
    assert [report["cpu_nodes"] for report in reports] == [0] * len(reports)
    assert reports[0]["dispatches"] - reports[0]["conversions"] <= most_kernels
    assert reports[0]["conversions"] <= len(g.file["inputs"]) + len(g.outputs)
    assert len(json.loads(Path("model.opt.json").read_text())["nodes"]) <= most_kernels


def test_float64_runs_on_the_cpu_between_two_gpu_stages(cli):
    graph = cpu_island()
    for report in check_every_way(cli, graph):
        assert report["cpu_nodes"] > 0
        assert report["dispatches"] >= 2
    assert "on the CPU" in cli("run", graph.path, "--quiet").stderr
    assert "square" in cli.error("run", graph.path, "--require-gpu", kind="unsupported")
    assert "square" in cli("optimize", graph.path, "--explain").stdout
