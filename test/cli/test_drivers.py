"""What Vulkan leaves to the driver, on each one that is installed."""

import numpy as np
import pytest
from cli_support import run_everywhere


@pytest.mark.parametrize("flags", [(), ("--limits", "minimal")])
def test_long_rows_are_summed_to_their_end(cli, flags):
    x = np.ones((32, 300_000))
    for y in run_everywhere(cli, {"x": x}, [("softmax", ["x"], "y", {"axis": 1})], *flags):
        np.testing.assert_allclose(y, 1 / x.shape[1], rtol=1e-4)
    for y in run_everywhere(cli, {"a": x[:16], "b": x[:16].T}, [("mat_mul", ["a", "b"], "y")], *flags):
        np.testing.assert_array_equal(y, x.shape[1])


def test_a_large_window_is_read_to_its_end(cli):
    x = np.zeros((1, 1, 301, 300))
    x[0, 0, -1, -1] = 7
    for y in run_everywhere(cli, {"x": x}, [("max_pool", ["x"], "y", {"kernel_shape": [300, 300]})]):
        assert y.ravel().tolist() == [0, 7]
    shrink = ("resize", ["x", "", "", "sizes"], "y", {"mode": "linear", "antialias": 1})
    for y in run_everywhere(cli, {"x": np.ones_like(x)}, [shrink], constants=[("sizes", [1, 1, 1, 1])]):
        np.testing.assert_allclose(y, 1, rtol=1e-3)


def test_halves_are_stored_rounded_to_nearest(cli):
    # Only large tensors are stored as halves.
    x = np.tile(
        np.float32([1 + 3 * 2**-12, -1 - 3 * 2**-12, 1 + 2**-11, 65519, -65519, 3 * 2**-26, 0, 1]), 128
    )
    want = x.astype(np.float16).astype(np.float32)
    pool = {"kernel_shape": [1, 2], "pads": [0, 0, 0, 1]}
    nodes = [("max_pool", ["x"], "stored", pool), ("max_pool", ["stored"], "y", pool)]
    for y in run_everywhere(cli, {"x": x.reshape(1, -1, 1, 1)}, nodes, "--precision", "fp16"):
        np.testing.assert_allclose(y.ravel(), want, rtol=0, atol=2**-24)


def test_whole_quotients_roots_and_powers_are_exact(cli):
    a, b = np.meshgrid(np.arange(1, 257), np.arange(1, 257))
    for y in run_everywhere(cli, {"a": a * b / 2, "b": b}, [("div", ["a", "b"], "y")]):
        np.testing.assert_array_equal(y, a / 2)
    for y in run_everywhere(cli, {"x": np.arange(4096) ** 2}, [("sqrt", ["x"], "y")]):
        np.testing.assert_array_equal(y, np.arange(4096))
    base, exponent = np.meshgrid(np.arange(-10, 11), np.arange(8))
    for y in run_everywhere(cli, {"a": base, "b": exponent}, [("pow", ["a", "b"], "y")]):
        np.testing.assert_array_equal(y, base**exponent)


def test_a_quotient_that_is_nearly_whole_is_not_made_whole(cli):
    whole, b = np.meshgrid(np.arange(1, 50, dtype=np.float32), np.arange(1, 200, dtype=np.float32) / 100)
    a = whole * b
    devices = cli.json("devices")["devices"]
    for device, y in zip(
        devices, run_everywhere(cli, {"a": a, "b": b}, [("div", ["a", "b"], "y")]), strict=True
    ):
        np.testing.assert_array_max_ulp(y, a / b, maxulp=0 if device["type"] == "software" else 3)


def test_remainders_inside_a_long_sum(cli):
    nodes = [("mod", ["a", "b"], "rest", {"fmod": 1}), ("reduce_sum", ["rest", "axes"], "y")]
    inputs = {"a": np.full((64, 16_000), 2.0**40), "b": np.float32([3])}
    for y in run_everywhere(cli, inputs, nodes, constants=[("axes", [1])]):
        np.testing.assert_array_equal(y, 16_000)


def test_a_power_passes_a_nan_on(cli):
    base, exponent = np.float32([np.nan, np.nan, 0, np.nan, 1]), np.float32([-1, 1.5, np.nan, 0, np.nan])
    for y in run_everywhere(cli, {"a": base, "b": exponent}, [("pow", ["a", "b"], "y")]):
        np.testing.assert_array_equal(y, [np.nan, np.nan, np.nan, 1, 1])
