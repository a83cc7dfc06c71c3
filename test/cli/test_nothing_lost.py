"""Full disks, kills, and shared or damaged caches do no harm."""

import resource
import signal
from pathlib import Path

import numpy as np
import pytest
from cli_support import ROOT, Graph, two_layers
from PIL import Image


def snapshot():
    return {
        path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.parts[0] != ".cache"
    }


def full_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))


def cache_entries():
    return [path for path in Path(".cache/vkfuse").rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    "command",
    [
        ["optimize", "model.json"],
        ["run", "model.json", "--output-dir", "out", "--device", "cpu"],
        ["dump-graph", "model.json", "-o", "graph.html"],
    ],
)
def test_a_full_disk_leaves_the_old_files(cli, command):
    two_layers()
    cli(*command)
    before = snapshot()
    assert "cannot write" in cli.error(*command, kind="usage", preexec_fn=full_disk)
    assert snapshot() == before


@pytest.mark.parametrize(("command", "flag"), [("optimize", "-o"), ("dump-graph", "-o"), ("run", "--trace")])
def test_no_command_overwrites_what_it_reads(cli, command, flag):
    two_layers()
    cli("optimize", "model.json")
    Path("link.json").symlink_to("model.opt.json")
    Path("tuning.json").write_bytes((ROOT / "test/cli/samples/tuning-version1.json").read_bytes())
    before = snapshot()
    for target in ("model.opt.json", "./link.json", "model.opt.safetensors", "in0.npy", "tuning.json"):
        reads = ("model.opt.json", "--input", "in0.npy", "--tuning", "tuning.json")
        assert "this command reads" in cli.error(command, *reads, flag, target, kind="usage")
    assert snapshot() == before


@pytest.mark.parametrize("name", ["y.npy", "y.png"])
def test_no_output_overwrites_an_input(cli, name):
    graph = two_layers()
    np.save("y.npy", graph.values["x"])
    Image.new("RGB", (8, 8)).save("y.png")
    before = snapshot()
    assert f"would overwrite {name}" in cli.error(
        "run", graph.path, "--input", name, "--output-dir", ".", kind="usage"
    )
    assert snapshot() == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_leaves_only_whole_outputs(cli, stop):
    g = Graph()
    g.save(g.op("relu", g.input("x", [500_000]), name="y"))
    Path("many").mkdir()
    for index in range(300):
        Path(f"many/{index}.npy").symlink_to("../in0.npy")
    with cli.start("run", g.path, "--input", "many", "--output-dir", "out", "--device", "cpu") as process:
        assert process.stdout.readline().startswith("==")
        process.send_signal(stop)
        process.communicate()
    assert process.returncode == -stop
    for output in Path("out").rglob("y.npy"):
        np.testing.assert_array_equal(np.load(output), g.values["y"])
    if stop == signal.SIGINT:
        assert not list(Path("out").rglob("*.tmp"))


def test_a_warm_cache_is_read_and_a_damaged_one_is_mended(cli):
    graph = two_layers()
    cli.check(graph, "--no-cache")
    assert not cache_entries()
    cli.check(graph)
    written = {path: path.stat().st_ino for path in cache_entries()}
    assert written
    cli.check(graph)
    assert {path: path.stat().st_ino for path in cache_entries()} == written
    for path in written:
        path.write_bytes(path.read_bytes()[:-9] + b"garbage!!")
    cli.check(graph)
    assert not any(path.read_bytes().endswith(b"garbage!!") for path in written)


def test_a_cache_that_cannot_be_written_is_no_error(cli):
    graph = two_layers()
    cli.check(graph, "--cache-dir", graph.path / "below a file")
    cli.check(graph)
    for path in cache_entries():  # unlike a permission, this stops the superuser too
        path.unlink()
        (path / "in the way").mkdir(parents=True)
    cli.check(graph)
    assert not cache_entries()


def test_processes_share_a_cache(cli):
    graph = two_layers()
    processes = [cli.start("run", graph.path, *graph.input_flags, "--output-dir", "out") for _ in range(3)]
    for process in processes:
        _, log = process.communicate()
        assert process.returncode == 0, log
    np.testing.assert_allclose(np.load("out/y.npy"), graph.values["y"], atol=1e-3)
    assert not list(Path().rglob("*.tmp"))
    cli.check(graph)
