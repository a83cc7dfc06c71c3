"""A file among many gives just what it gives alone, and its results go where the user looks for them."""

import csv
import json
import random
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

CPU = ("--device", "cpu")
STEMS = ["p2", "p10", "P3", "猫", "狗", "кот", "γάτα", "قطة", "a b", "=1+1", "é", "e", "con", "x" * 200]
ENDINGS = [".jpg", ".JPG", ".png", ".webp", ".tif", ".gif", ".bmp"]


def model(inputs, nodes, outputs=("y",), **constants):
    """An input is its shape, or a type and a shape. A node is (op, inputs, output[, attributes])."""
    typed = {name: form if isinstance(form, tuple) else ("float32", form) for name, form in inputs.items()}
    graph = {
        "vkfuse": 1,
        "inputs": [{"name": name, "dtype": dtype, "shape": shape} for name, (dtype, shape) in typed.items()],
        "constants": [
            {"name": name, "dtype": "int64", "shape": [len(data)], "data": data}
            for name, data in constants.items()
        ],
        "nodes": [
            {"op": op, "inputs": operands, "outputs": [output], "attrs": dict(*attrs)}
            for op, operands, output, *attrs in nodes
        ],
        "outputs": outputs,
    }
    Path("model.json").write_text(json.dumps(graph))
    return "model.json"


def colour_model(shape=("n", 3, "h", "w"), outputs=("y", "small")):
    """The mean of each channel, and a pooled picture."""
    nodes = [
        ("reduce_mean", ["x", "plane"], "y", {"keepdims": 0}),
        ("max_pool", ["x"], "small", {"kernel_shape": [4, 4]}),
    ]
    return model({"x": list(shape)}, nodes, outputs, plane=[2, 3])


def paint(path, colour="red", size=(8, 8)):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path)


def save(path, array):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.save(path, array)


def results(cli, *words, status=0):
    return cli.json("run", "model.json", *words, status=status)["results"]


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("[!.]*") if path.is_file())


def random_file(rng, path):
    width, height = rng.choice([(9, 6), (9, 6), (6, 9), (5, 5), (2, 7)])  # the last is smaller than the pool
    pixels = np.random.default_rng(rng.randrange(999)).integers(0, 256, (height, width, 3), np.uint8)
    if rng.random() < 0.2:
        path = path.with_suffix(".npy")
        np.save(path, pixels.transpose(2, 0, 1) / 255 if rng.random() < 0.8 else pixels)
    else:
        Image.fromarray(pixels).convert(rng.choice(["RGB", "RGB", "L"])).save(path)
    if rng.random() < 0.2:
        path.write_bytes(rng.choice([b"", b"junk", path.read_bytes()[:40]]))
    return path


@pytest.mark.parametrize("seed", range(8))
def test_a_file_in_a_folder_gives_what_it_gives_alone(cli, seed):
    rng = random.Random(seed)
    colour_model()
    Path("in").mkdir()
    paths = {random_file(rng, Path("in", rng.choice(STEMS) + rng.choice(ENDINGS))) for _ in range(16)}
    Path("in/empty.png").touch()
    for hidden in (".DS_Store", "._p2.jpg"):
        Path("in", hidden).write_bytes(b"\0\5\x16\7")
    device = CPU if seed > 1 else ()
    batch = ("--batch", 3) if seed % 2 else ()
    rows = results(cli, "--input", "in", "--output-dir", "out", "--top", 2, *device, *batch, status=2)
    assert sorted(row["input"] for row in rows) == sorted(map(str, [*paths, "in/empty.png"]))
    written = []
    for row in rows:
        words = ["--input", row["input"], "--output-dir", "alone", "--top", 2, *device]
        alone = cli.json("run", "model.json", *words, status=2 if "error" in row else 0)
        if "error" in row:
            assert row["error"]["kind"] == alone["error"]["kind"] and row["input"] in row["error"]["message"]
            continue
        assert row.get("picture") == alone.get("picture")
        for output, wanted in zip(row["outputs"], alone["outputs"], strict=True):
            assert Path(output["file"]) == Path("out", Path(row["input"]).name, Path(wanted["file"]).name)
            exact = device  # a batch, and a size that varies, each get another plan
            np.testing.assert_allclose(
                np.load(output["file"]), np.load(wanted["file"]), 0 if exact else 1e-6, strict=True
            )
            assert ("png" in output, "top" in output) == ("png" in wanted, "top" in wanted)
            written += [output[key][4:] for key in ("file", "png") if key in output]
    assert written and files_in("out") == sorted(written)


def test_folders_patterns_and_lists(cli):
    colour_model()
    for name in ("p10.png", "p2.png", "P3.jpg", "sub/p1.png", "sub/deep/q.png", ".hidden/h.png"):
        paint(f"in/{name}")
    Path("in/notes.txt").write_text("BM is no picture")
    Path("in/loop").symlink_to(".")
    Path("list.txt").write_text('in/sub/p1.png\r\n\r\n"in/p2.png" \r\n', encoding="utf-16")
    for words, names in {
        ("in",): "p2.png P3.jpg p10.png",
        ("in/", "--recursive"): "p2.png P3.jpg p10.png sub/deep/q.png sub/p1.png",
        ("in/p*.png",): "p2.png p10.png",
        ("x=in/s*/*.png",): "sub/p1.png",
        ("in/**/p?.png",): "p2.png sub/p1.png",
        ("in/q*", "--recursive"): "sub/deep/q.png",
        ("@list.txt",): "sub/p1.png p2.png",
    }.items():
        rows = results(cli, "--input", *words, "--output-dir", "in/out", *CPU)
        assert [row["input"] for row in rows] == [f"in/{name}" for name in names.split()]
        assert [row["outputs"][0]["file"] for row in rows] == [
            f"in/out/{name}/y.npy" for name in names.split()
        ]
    done = cli("run", "model.json", "--input", "in", *CPU)
    assert "notes.txt" in done.stderr and "--recursive" in done.stderr and done.stdout.count("== in/") == 3
    assert "there is no picture" in cli.error("run", "model.json", "--input", "in/*.bmp", kind="usage")
    assert "in quotes" in cli.error("run", "model.json", "--input", "in/p2.png", "in/p10.png", kind="usage")


def test_folders_pair_by_name(cli):
    model({"a": [1], "b": [1], "c": [1]}, [("sum", ["a", "b", "c"], "y")])
    for path, value in {"a/1": 1, "a/2": 2, "a/only": 3, "b/0": 0, "b/1": 10, "c": 100}.items():
        save(f"{path}.npy", np.float32([value]))
    np.float32([20]).tofile("b/2.bin")
    rows = results(cli, "--input", "a=a", "--input", "b=b", "--input", "c=c.npy", *CPU, status=2)
    assert [(row["input"], row["outputs"][0]["max"]) for row in rows[:2]] == [
        ("a/1.npy", 111),
        ("a/2.npy", 122),
    ]
    assert [row["input"] for row in rows[2:] if "of that name" in row["error"]["message"]] == [
        "a/only.npy",
        "b/0.npy",
    ]


def test_an_input_that_decides_a_shape_may_be_a_folder(cli):
    model({"x": [6], "to": ("int64", [2])}, [("reshape", ["x", "to"], "y")])
    save("x.npy", np.arange(6.0))
    for i, shape in enumerate([[2, 3], [4, 4], [3, 2], [2, 3]]):
        save(f"to/{i}.npy", np.array(shape))
    report = cli.json("run", "model.json", "--input", "x.npy", "--input", "to", status=2)
    assert [row.get("outputs", [{}])[0].get("shape") for row in report["results"]] == [
        [2, 3],
        None,
        [3, 2],
        [2, 3],
    ]
    assert report["compilations"] == 2


@pytest.mark.parametrize("batch", [1, 3])
def test_a_file_that_fails_as_it_runs_stops_no_other(cli, batch):
    model({"i": ("int64", ["n", 1])}, [("gather", ["table", "i"], "y")], table=[5, 6, 7])
    for i, index in enumerate([0, 9, 2, 1, 1, 9, 0]):
        save(f"in/{i}.npy", np.array([index]))
    rows = results(cli, "--input", "in", "--batch", batch, status=2)
    assert [row.get("outputs", [{}])[0].get("max") for row in rows] == [5, None, 7, 6, 6, None, 5]


@pytest.mark.parametrize(
    ("nodes", "batched"),
    [
        ([("relu", ["x"], "y")], True),
        ([("reduce_max", ["x", "zero"], "m"), ("min", ["x", "m"], "y")], False),
        ([("size", ["x"], "n"), ("cast_like", ["n", "x"], "f"), ("div", ["x", "f"], "y")], False),
        ([("transpose", ["x"], "y")], False),
    ],
)
def test_files_run_in_a_batch_only_if_that_changes_nothing(cli, nodes, batched):
    model({"x": ["n", 4]}, nodes, zero=[0])
    for i in range(5):
        save(f"in/{i}.npy", np.float32([i, 1, 2, 3]))
    done = cli("run", "model.json", "--input", "in", "--batch", 4, "--json", *CPU)
    assert ("one at a time" not in done.stderr) == batched
    rows = json.loads(done.stdout)["results"]
    assert [row["outputs"] for row in rows] == [row["outputs"] for row in results(cli, "--input", "in", *CPU)]
    assert (len({row["wall_ms"] for row in rows[:4]}) == 1) == batched


def test_files_fill_a_fixed_batch(cli):
    colour_model([2, 3, 8, 8])
    for i, colour in enumerate(["red", "blue", "lime"]):
        paint(f"in/{i}.png", colour)
    rows = results(cli, "--input", "in", "--batch", 2, "--top", 1)
    assert [[guess["index"] for guess in row["outputs"][0]["top"]] for row in rows] == [[0], [2], [1]]


def test_a_second_run_removes_what_it_outdates_and_nothing_else(cli):
    colour_model()
    for name in ("in/a.png", "in/b.png", "in/gone.png", "in/edited.png", "other/c.png"):
        paint(name)
    for folder in ("other", "in"):
        results(cli, "--input", folder, "--output-dir", "out", *CPU)
    for mine in ("notes.txt", "b.png/mine.npy", "edited.png/y.npy"):
        Path("out", mine).write_text("mine")
    Path("in/b.png").write_bytes(b"junk")
    for name in ("gone", "edited"):
        Path(f"in/{name}.png").unlink()
    before = files_in("out")
    colour_model([1, 3, 8, 8], ["y"])
    results(cli, "--input", "in/a*", "--output-dir", "out", "--crop", 5, *CPU, status=2)
    assert files_in("out") == before
    results(cli, "--input", "in", "--output-dir", "out", *CPU, status=2)
    others = ["c.png/small.npy", "c.png/small.png", "c.png/y.npy"]
    assert files_in("out") == ["a.png/y.npy", "b.png/mine.npy", *others, "edited.png/y.npy", "notes.txt"]
    assert not Path("out/gone.png").exists()


@pytest.mark.parametrize(
    "words",
    [
        ("in", "--output-dir", "in"),
        ("in", "--output-dir", "in", "--stack"),
        ("linked", "--output-dir", "out"),
        ("@list.csv", "--results", "list.csv"),
    ],
)
def test_no_input_is_overwritten(cli, words):
    model({"x": [1]}, [("neg", ["x"], "y")])
    sources = ["in/y.npy", "out/y.npy/y.npy"]
    for path in sources:
        save(path, np.float32([1]))
    Path("linked").mkdir()
    Path("linked/y.npy").symlink_to("../out/y.npy/y.npy")
    Path("list.csv").write_text("in/y.npy")
    assert "would overwrite" in cli.error("run", "model.json", "--input", *words, kind="usage")
    assert [np.load(path) for path in sources] == [1, 1] and Path("list.csv").read_text() == "in/y.npy"


def test_results_go_to_a_spreadsheet_and_stay_text(cli):
    colour_model(outputs=["y"])
    Path("+bad.png").write_bytes(b"junk")
    paint('=cmd("a,b").png', "blue")
    paint("猫.png", "red", (16, 8))
    Path("labels.txt").write_text("@red\ngreen\nblue")
    words = ["--labels", "labels.txt", "--top", 2, *CPU]
    report = results(cli, "--input", "*.png", *words, "--results", "r.jsonl", status=2)
    assert [json.loads(line) for line in Path("r.jsonl").read_text().splitlines()] == report
    results(cli, "--input", "*.png", *words, "--results", "r.csv", status=2)
    with Path("r.csv").open(encoding="utf-8-sig", newline="") as file:
        bad, blue, red = csv.DictReader(file)
    assert (bad["input"], bad["label"]) == ("'+bad.png", "") and "not a JPEG" in bad["error"]
    assert (blue["input"], blue["label"], blue["class"], blue["error"]) == (
        '\'=cmd("a,b").png',
        "blue",
        "2",
        "",
    )
    assert (red["input"], red["label"], red["label_2"], red["width"]) == ("猫.png", "'@red", "green", "16")
    assert float(red["probability"]) == 1  # (1, 0, 0) sums to one


def test_a_stack_has_a_row_for_each_good_file(cli):
    model({"x": [1, "n"]}, [("neg", ["x"], "y")])
    for i in range(12):
        save(f"in/{i}.npy", np.full((1, 3 if i == 4 else 2), i, np.float32))
    rows = results(cli, "--input", "in", "--output-dir", "out", "--stack", *CPU, status=2)
    good = [i for i in range(12) if i != 4]
    assert np.load("out/y.npy").tolist() == [[-i, -i] for i in good]
    assert Path("out/rows.txt").read_text().split() == [f"in/{i}.npy" for i in good]
    assert "--stack" in rows[4]["error"]["message"] and rows[5]["row"] == 4
    assert files_in("out") == ["rows.txt", "y.npy"]


def test_an_archive_gives_inputs_by_name(cli):
    model({"a": [2], "b": [2]}, [("sub", ["a", "b"], "y")])
    np.savez("both.npz", b=[1.0, 1.0], a=[5.0, 7.0], spare=[0])
    np.savez_compressed("one.npz", [2.0, 2.0])
    np.savez("want.npz", y=[4.0, 6.0])
    for words, want in {
        ("both.npz",): 6,
        ("both.npz", "--input", "b=one.npz"): 5,
        ("a=one.npz", "--input", "b=both.npz"): 1,
    }.items():
        assert cli.json("run", "model.json", "--input", *words, *CPU)["outputs"][0]["max"] == want
    assert results(cli, "--input", "bo*.npz", *CPU)[0]["outputs"][0]["max"] == 6
    cli("verify", "model.json", "--input", "both.npz", "--expect", "want.npz", *CPU)
    Path("cut.npz").write_bytes(Path("both.npz").read_bytes()[:200])
    assert "truncated" in cli.error("run", "model.json", "--input", "cut.npz", kind="invalid")
