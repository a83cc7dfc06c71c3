"""The models in models/ do what they say."""

from pathlib import Path

import numpy as np
import pytest
from onnx_models import call
from PIL import Image, ImageOps

MODELS = Path(__file__).resolve().parents[2] / "models"
KERNELS = {"attention": 1, "clamps": 1, "cpu_island": 2, "depthwise_hardswish": 1, "pointwise_add_relu": 1}


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.json")), ids=lambda path: path.stem)
def test_a_graph_fuses_as_it_says(path):
    report = call("run", path)
    assert report["dispatches"] - report["conversions"] <= KERNELS.get(path.stem, 2)
    assert (report["cpu_nodes"] > 0) == (path.stem == "cpu_island")
    call("verify", path)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_the_classifier_reads_its_picture(precision, tmp_path):
    ImageOps.invert(Image.open(MODELS / "seven.png")).resize((300, 380)).save(tmp_path / "chalk.jpg")
    for picture in (MODELS / "seven.png", tmp_path / "chalk.jpg"):
        flags = ("--input", picture, "--precision", precision, "--output-dir", tmp_path, "--require-gpu")
        report = call("run", MODELS / "digits.onnx", *flags)
        assert np.load(report["outputs"][0]["file"]).argmax() == 7
