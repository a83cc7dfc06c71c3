import contextlib
import os
import pty
import re
import signal
from pathlib import Path

import pytest
from cli_support import Graph, two_layers


def test_help_and_version(cli):
    assert re.fullmatch(r"vkfuse \d+\.\d+\.\d+\n", cli("--version").stdout)
    assert "Examples" in cli("--help").stdout
    for command in ("run", "optimize", "dump-graph", "verify", "tune", "devices", "ops"):
        assert f"Example:\n  vkfuse {command}" in cli(command, "--help").stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "give a command"),
        (["optimise", "m.json"], "did you mean 'optimize'"),
        (["run"], "give a model"),
        (["run", "m.json", "--precison=fp16"], "did you mean '--precision'"),
        (["run", "m.json", "--precision", "fp61"], "did you mean 'fp"),
        (["run", "m.json", "x.npy"], "unexpected argument 'x.npy'"),
        (["run", "m.json", "--repeat", "0"], "--repeat"),
        (["run", "m.json", "--warmup", "-1"], "--warmup"),
        (["run", "m.json", "--limits", "maximal"], "minimal"),
        (["verify", "m.json", "--tolerance", "nan"], "--tolerance"),
    ],
)
def test_a_mistake_is_explained(cli, words, cause):
    assert cause in cli.error(*words, kind="usage")
    done = cli(*words, status=2)
    assert (done.stdout, done.stderr[:7]) == ("", "error: ")


def test_quiet_and_verbose(cli):
    model = two_layers().path
    quiet, normal, verbose = (cli("run", model, *flags).stderr for flags in (["-q"], [], ["-v"]))
    assert quiet == ""
    assert 0 < len(normal) < len(verbose)


def on_terminal(cli, *words):
    """What the command writes to standard error, if that is a terminal."""
    ours, theirs = pty.openpty()
    with cli.start(*words, stderr=theirs) as process:
        os.close(theirs)
        text = b""
        with contextlib.suppress(OSError):  # which is how a terminal ends
            while chunk := os.read(ours, 4096):
                text += chunk
        process.communicate()
    os.close(ours)
    return text.decode()


def test_colour_and_progress_only_on_a_terminal(cli):
    cli.env |= {"TERM": "xterm", "NO_COLOR": ""}
    command = ["verify", two_layers().path, "--device", "cpu"]
    colour, bar = r"\x1b\[[0-9;]*m", r"\[#* *\] \d+/"
    assert not re.search(rf"\x1b|{bar}", cli(*command).stderr)
    text = on_terminal(cli, *command)
    assert re.search(colour, text)
    assert re.search(bar, text)
    cli.env["NO_COLOR"] = "1"
    assert not re.search(colour, on_terminal(cli, *command))


def test_a_closed_pipe_ends_the_program_quietly(cli):
    reader, writer = os.pipe()
    os.close(reader)
    with cli.start("ops", stdout=writer) as process:
        os.close(writer)
        assert process.communicate()[1] == ""
    assert process.returncode == -signal.SIGPIPE


def test_a_full_standard_output_is_an_error(cli):
    with Path("/dev/full").open("w") as full, cli.start("ops", stdout=full) as process:
        assert "cannot write" in process.communicate()[1]
    assert process.returncode == 2


def test_a_name_cannot_steer_the_terminal(cli):
    name = "\x1b[2J\x9b\x07y"
    g = Graph()
    g.save(g.op("relu", g.op("relu", g.input("x", [3]), name=name + "1"), name=name))
    for command in (
        ["run", "--profile"],
        ["optimize", "--explain"],
        ["dump-graph"],
        ["verify"],
        ["run", "--json"],
    ):
        done = cli(*command, g.path)
        assert not re.search("[\x1b\x9b\x07]", done.stdout + done.stderr)
    assert "\x1b" not in cli("run", g.path, "--cut-at", name + "2", status=2).stderr
    assert cli.json("run", g.path)["outputs"][0]["name"] == name
