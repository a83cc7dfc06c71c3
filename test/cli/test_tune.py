import json
import signal
import time
from pathlib import Path

from cli_support import Graph, two_layers

SAMPLE = Path(__file__).parent / "samples" / "tuning-version1.json"


def variants(cli, graph, *flags):
    return [kernel["variant"] for kernel in cli.check(graph, "--profile", *flags)["profile"]["kernels"]]


def test_run_uses_the_cached_tuning_by_itself(cli):
    graph = two_layers()
    assert cli.check(graph)["tuning"] is None
    report = cli.json("tune", graph.path, "--budget", 2)
    assert report["rejected"] == []
    assert all(len(kernel["variants"]) > 1 for kernel in report["kernels"] if kernel["uses"])
    assert report["improved"] == (report["after_ms"] <= report["before_ms"])
    assert cli.check(graph)["tuning"] == report["file"]
    assert set(variants(cli, graph)) == set(json.loads(Path(report["file"]).read_text())["kernels"].values())
    assert cli.check(graph, "--tuning", "none")["tuning"] is None


def test_a_shipped_file_gathers_models_and_records_merges(cli):
    cli("tune", two_layers().path, "--budget", 1, "-o", "ship.json")
    first = json.loads(Path("ship.json").read_text())["kernels"]
    g = Graph()
    wide = g.op("relu", g.conv(g.input("x", [1, 4, 6, 6]), 8))
    block = g.save(g.conv(wide, 8, 3, groups=8, padding=[1, 1]))
    cli("tune", block.path, "--budget", 1, "-o", "ship.json")
    both = json.loads(Path("ship.json").read_text())["kernels"]
    assert first.items() < both.items()
    assert any(key.count("conv2d") == 2 for key in both)
    assert cli.check(block, "--tuning", "ship.json")["tuning"] == "ship.json"
    assert cli.check(block)["tuning"] is None


def test_version_1_of_the_file_still_decides(cli):
    chosen = list(json.loads(SAMPLE.read_text())["kernels"].values())
    graph = two_layers()
    assert sorted(variants(cli, graph, "--limits", "minimal", "--tuning", SAMPLE)) == sorted(chosen)
    assert not set(variants(cli, graph, "--limits", "minimal")) & set(chosen)


def test_an_interrupted_search_keeps_what_it_found(cli):
    graph = two_layers()
    process = cli.start("tune", graph.path, "--budget", 600, "-o", "ship.json")
    while not Path("ship.json").exists():
        assert process.poll() is None
        time.sleep(0.05)
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=120)
    assert len(json.loads(Path("ship.json").read_text())["kernels"]) == 2


def test_bad_tuning_files_are_named_and_left_alone(cli):
    graph = two_layers()
    Path("new.json").write_text('{"vkfuse_tuning": 2}')
    assert "version 2" in cli.error("run", graph.path, "--tuning", "new.json", kind="unsupported")
    Path("notes.json").write_text('{"mine": 1}')
    assert "not a tuning file" in cli.error("tune", graph.path, "-o", "notes.json", kind="invalid")
    assert Path("notes.json").read_text() == '{"mine": 1}'
    assert "nothing to tune" in cli.error("tune", graph.path, "--device", "cpu", kind="usage")
