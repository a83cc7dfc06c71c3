import pytest
from cli_support import ROOT

MODELS = ROOT / "models"


def test_the_bundled_model_reads_the_bundled_picture(cli):
    lines = cli("run", MODELS / "digits.onnx", "--input", MODELS / "seven.png").stdout.splitlines()
    assert "seven" in lines[1]


@pytest.mark.parametrize("name", sorted(path.name for path in MODELS.glob("*.json")) + ["digits.onnx"])
def test_each_bundled_model_verifies(cli, name):
    assert cli.json("verify", MODELS / name)["passed"]
    assert cli.json("verify", MODELS / name, "--precision", "fp16", "--limits", "minimal")["passed"]
