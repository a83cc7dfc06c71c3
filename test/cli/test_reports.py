"""What the commands tell the user is true."""

import json
from pathlib import Path

import numpy as np
import pytest
from cli_support import Graph, two_layers


def detector(boxes, channels_last):
    """Four coordinates in the hundreds, and three scores."""
    g = Graph()
    x = g.input("x", [1, 8, boxes, 1], -1, 1)
    places = g.op("mul", g.conv(x, 4), g.constant(300))
    y = g.op("concat", places, g.op("sigmoid", g.conv(x, 3)), axis=1)
    return g.save(g.op("transpose", y, perm=[0, 3, 2, 1] if channels_last else [0, 3, 1, 2], name="y"))


@pytest.mark.parametrize(("boxes", "channels_last"), [(400, False), (400, True), (1, True)])
@pytest.mark.parametrize(("precision", "spoil"), [("fp16", lambda s: 1 - s), ("fp32", lambda s: s + 0.03)])
def test_verify_sees_small_values_beside_large_ones(cli, boxes, channels_last, precision, spoil):
    graph = detector(boxes, channels_last)
    words = ["verify", graph.path, *graph.input_flags, "--precision", precision, "--expect", "want.npy"]
    want = graph.values["y"].copy()
    np.save("want.npy", want)
    assert cli.json(*words)["passed"]
    scores = want[..., 4:] if channels_last else want[:, :, 4:]
    scores[...] = spoil(scores)
    np.save("want.npy", want)
    failure = cli.json(*words, status=1)["first_difference"]
    assert failure["kind"] == "expected" and failure["at"][3 if channels_last else 2] >= 4


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_verify_allows_for_what_is_left_of_a_cancellation(cli, precision):
    g = Graph()
    x = g.input("x", [1, 64, 4, 4])
    wide = g.op("mul", g.conv(g.conv(x, 64), 32), g.constant(100))
    peaks = g.values[wide].max((2, 3), keepdims=True)
    peaks[:, 0] = 0  # every other channel is then zero, but for rounding
    graph = g.save(g.op("relu", g.op("sub", wide, g.constant(peaks))), g.conv(x, 500, 4))
    assert cli.json("verify", graph.path, *graph.input_flags, "--precision", precision)["passed"]


@pytest.mark.parametrize("device", [(), ("--device", "cpu")])
def test_the_graph_says_whether_scores_are_probabilities(cli, device):
    def probabilities(g, y):
        top = cli.check(g.save(y), "--top", 4, *device)["outputs"][0]["top"]
        return [guess["probability"] for guess in top]

    g = Graph()
    x = g.input("x", [1, 4, 1, 1])
    wanted = np.float32([0.97, 0.95, 0.1, 0.02])
    g.values[x] = np.log(wanted / (1 - wanted)).reshape(1, 4, 1, 1)
    gated = g.op("transpose", g.op("sigmoid", x), perm=[0, 2, 3, 1])
    assert probabilities(g, gated) == pytest.approx(wanted, rel=1e-4)
    logits = np.float32([0.7, 0.2, 0.06, 0.04])  # which add up to 1 by chance
    g.values[x] = logits.reshape(1, 4, 1, 1)
    layer = g.op("conv2d", x, g.constant(np.eye(4).reshape(4, 4, 1, 1)))
    assert probabilities(g, layer) == pytest.approx(np.exp(logits) / np.exp(logits).sum(), rel=1e-4)


@pytest.mark.parametrize("command", ["run", "verify"])
def test_the_report_says_when_inputs_were_made_up(cli, command):
    graph = two_layers()
    assert cli.json(command, graph.path)["random_inputs"] is True
    assert cli.json(command, graph.path, *graph.input_flags)["random_inputs"] is False


def test_an_index_is_never_a_part_of_a_name(cli):
    devices, graph = cli.json("devices")["devices"], two_layers()
    for index in range(len(devices), 10):
        assert "no device matches" in cli.error("run", graph.path, "--device", index, kind="usage")


def test_the_page_holds_nothing_that_it_does_not_show(cli):
    g = Graph()
    g.file["metadata"] = {"source": "/home/author/secret"}
    g.constant([1234.5])
    cli("dump-graph", g.save(g.op("relu", g.input("x", [2]))).path, "-o", "page.html")
    page = Path("page.html").read_text()
    assert "relu" in page and "secret" not in page and "1234.5" not in page


def test_run_says_when_a_tuning_entry_no_longer_applies(cli):
    tuning = json.loads((Path(__file__).parent / "samples" / "tuning-version1.json").read_text())
    words = ["run", two_layers().path, "--limits", "minimal", "--tuning", "tuned.json"]
    Path("tuned.json").write_text(json.dumps(tuning))
    assert "no longer" not in cli(*words).stderr
    first, second = tuning["kernels"].items()
    for stale in ((second[0], "gone 4x4"), (second[0][:-16] + "0" * 16, second[1])):
        Path("tuned.json").write_text(json.dumps(tuning | {"kernels": dict([first, stale])}))
        assert "no longer applies to 1 kernel" in cli(*words).stderr
