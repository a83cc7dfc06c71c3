"""Random quantized networks give ONNX Runtime's very bits. VKFUSE_SEEDS gives a longer sweep."""

import os

import numpy as np
import pytest
from against_runtime import answers
from onnx_models import call, save
from quantized_nets import quantized_net

SEEDS = range(int(os.environ.get("VKFUSE_SEEDS", "12")))
FLAGS = [(), ("--precision=fp16",), ("--no-matrix",), ("--limits=minimal",), ("--no-fuse",)]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_quantized_network_is_exact_at_each_size(tmp_path, seed):
    """The first size is compiled as it is, and the others run within capacities."""
    model, inputs = quantized_net(seed)
    (tmp_path / "in").mkdir()
    for i, x in enumerate(inputs):
        np.save(tmp_path / "in" / f"{i}.npy", x)
    folders = ("--input", tmp_path / "in", "--output-dir", tmp_path / "out")
    call("run", save(model, tmp_path), "--require-gpu", *folders, *FLAGS[seed % len(FLAGS)])
    for i, x in enumerate(inputs):
        for name, want in answers(model, {"x": x}).items():
            got = np.load(tmp_path / "out" / f"{i}.npy" / f"{name}.npy")
            np.testing.assert_array_equal(got, want, strict=True, err_msg=f"{name} of {x.shape}")
