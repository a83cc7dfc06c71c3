"""fp16 that needs no care: overflows are mended, and what needs digits keeps them."""

import numpy as np
import pytest
from cli_support import Graph

HALVES = ("--precision", "fp16")


def overflowing():
    g = Graph()
    huge = g.conv(
        g.op("mul", g.input("x", [1, 8, 18, 18]), g.input("gain", [1], 1e5, 2e5)), 8, 3, name="huge"
    )
    return g.save(g.op("sigmoid", g.op("div", g.conv(g.conv(huge, 8, 3), 8, 3), "gain"), name="y"))


@pytest.mark.parametrize("flags", [(), ("--no-matrix",), ("--limits", "minimal"), ("--no-fuse",)])
def test_an_overflow_behind_a_sigmoid_is_mended_and_reported(cli, flags):
    g = overflowing()
    report = cli.check(g, *HALVES, *flags, "--repeat", 3, tolerance=1e-2)
    assert report["promoted"]
    assert report["compilations"] <= 1 + len(report["promoted"])
    assert cli.json("verify", g.path, *g.input_flags, *HALVES, *flags)["promoted"] == report["promoted"]


def test_optimize_saves_the_wider_plan(cli):
    g = overflowing()
    assert "vkfuse optimize" in cli("run", g.path, *g.input_flags, *HALVES).stderr
    assert "huge" in cli.json("optimize", g.path, *g.input_flags, *HALVES, "--tolerance", 0.02)["keep_fp32"]
    report = cli.check(g, *HALVES, model="model.opt.json", tolerance=1e-2)
    assert (report["promoted"], report["compilations"]) == ([], 1)


def test_an_infinity_that_fp32_has_too_is_no_overflow(cli):
    g = Graph()
    g.input("x", [1, 8, 18, 18])
    g.values["x"][0, 0, 0, :2] = np.inf, np.nan
    with np.errstate(invalid="ignore"):
        g.save(g.conv(g.conv("x", 8), 8))
    report = cli.json("run", g.path, *g.input_flags, *HALVES)
    assert (report["promoted"], report["compilations"]) == ([], 1)


def test_a_tolerance_keeps_just_the_layer_that_needs_it(cli):
    g = Graph()
    first = g.op("relu", g.conv(g.input("x", [1, 8, 16, 16]), 8, name="first"))
    offset = g.input("offset", [1, 8, 16, 16], 3000, 4000)
    lifted = g.op("add", g.conv(first, 8, name="second"), offset, name="lifted")
    g.save(g.conv(g.op("relu", g.conv(g.op("sub", lifted, offset, name="back"), 8)), 8), g.conv(lifted, 8))
    report = cli.json("optimize", g.path, *g.input_flags, *HALVES, "--tolerance", 0.01)
    assert report["error_after"] <= 0.01
    assert "first" not in report["keep_fp32"]
    cli.check(g, *HALVES, model="model.opt.json", tolerance=1e-2)
    strict = cli.json("optimize", g.path, *g.input_flags, *HALVES, "--tolerance", report["error_before"] / 2)
    assert strict["error_after"] <= report["error_before"] / 2
    assert strict["keep_fp32"]
    assert "--input" in cli.error("optimize", g.path, *HALVES, "--tolerance", 0.01, kind="usage")


def test_large_coordinates_after_the_last_layer_keep_their_digits(cli):
    g = Graph()
    centres = g.input("centres", [1, 4, 32, 32], 1000, 2000)
    boxes = g.op("add", g.conv(g.input("x", [1, 4, 32, 32]), 4), centres)
    turned = [g.op("transpose", value, perm=[0, 1, 3, 2]) for value in (boxes, centres)]
    g.save(g.op("sub", *turned))
    cli.check(g, *HALVES, "--no-fuse", tolerance=2e-3)


def test_faint_weights_keep_their_digits(cli):
    g = Graph()
    weights = g.constant(g.random.normal(0, 1e-7, (16, 16, 1, 1)))
    g.save(g.op("conv2d", g.input("x", [1, 16, 16, 16]), weights))
    cli.check(g, *HALVES, tolerance=2e-3)
