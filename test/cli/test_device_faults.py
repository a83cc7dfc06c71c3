"""Failing and unusual devices, imitated by mock_loader.cpp."""

import json
from pathlib import Path

import pytest
from cli_support import cpu_island, mock, two_layers


def test_no_loader(cli):
    for name in ("libvulkan.so.1", "libvulkan.so"):
        Path(name).write_text("not a library")
    cli.env["LD_LIBRARY_PATH"] = str(Path.cwd())
    graph = two_layers()
    assert "libvulkan1" in cli.error("run", graph.path, kind="device")
    assert "libvulkan1" in cli.error("devices", kind="device")
    cli.check(graph, "--device", "cpu")


def test_no_driver(cli):
    cli.env["VK_DRIVER_FILES"] = cli.env["VK_ICD_FILENAMES"] = "/no/such/driver.json"
    assert "--device cpu" in cli.error("run", two_layers().path, kind="device")
    assert "--device cpu" in cli.error("devices", kind="device")
    assert "absent.json" in cli.error("run", "absent.json", kind="invalid")


@pytest.mark.parametrize(
    ("mode", "advice"),
    [
        ("out_of_memory", "--precision fp16"),
        ("cannot_list", "while listing devices: the host is out of memory"),
        ("few_allocations", "no more allocations"),
        ("cannot_open", "while opening"),
        ("bad_pipeline", "another --device"),
        ("lost_at_submit", "device was lost"),
        ("lost_at_wait", "device was lost"),
        ("lost_quietly", "device was lost"),
        ("hang", "--timeout"),
    ],
)
def test_a_failing_device_gives_advice_and_no_result(cli, mode, advice):
    cli("run", two_layers().path)  # so that the fault strikes the model, and not a first probe of the device
    mock(cli, mode)
    assert advice in cli.error("run", two_layers().path, "--output-dir", "out", kind="device")
    assert not Path("out").exists()


@pytest.mark.parametrize("side", [4, 64])  # small results are written across the bus, and large ones copied
def test_memory_that_is_out_of_reach_or_not_coherent(cli, side):
    software = next(
        device["name"] for device in cli.json("devices")["devices"] if device["type"] == "software"
    )
    mock(cli, "discrete")
    for graph in (cpu_island, lambda side: two_layers()):
        assert cli.check(graph(side), "--device", software, "--repeat", 2)["device"]["type"] == "discrete"
    cli("verify", cpu_island(side).path, "--device", software)


def test_faulty_matrices_can_be_left_out(cli):
    has_matrices = cli.json("devices")["devices"][0]["matrix"] is not None
    mock(cli, "bad_matrices")
    if has_matrices:
        assert "--no-matrix" in cli.error("run", two_layers().path, kind="device")
    cli.check(two_layers(), "--no-matrix")
    cli.check(two_layers(), "--limits", "minimal")


def test_a_device_without_timestamps(cli):
    mock(cli, "no_timestamps")
    timings = cli.check(two_layers(), "--trace", "trace.json")["timings_ms"]
    assert timings["gpu"] is None
    assert timings["wall"]["median"] > 0


def test_a_portability_driver_is_found(cli):
    driver = {"library_path": "libvulkan_lvp.so", "api_version": "1.1.0", "is_portability_driver": True}
    Path("driver.json").write_text(json.dumps({"file_format_version": "1.0.1", "ICD": driver}))
    cli.env["VK_DRIVER_FILES"] = cli.env["VK_ICD_FILENAMES"] = str(Path("driver.json").resolve())
    cli.check(two_layers())


def test_vulkan_1_1_is_enough(cli):
    mock(cli, "vulkan_1_1")
    assert all(device["matrix"] is None for device in cli.json("devices")["devices"])
    cli.check(two_layers())
    cli.check(two_layers(), "--precision", "fp16", tolerance=1e-2)


def test_a_list_of_devices_that_grows_is_read_again(cli):
    devices = cli.json("devices")
    mock(cli, "late_device")
    assert cli.json("devices") == devices


def test_no_buffer_exceeds_the_largest_size(cli):
    mock(cli, "small_buffers")
    assert cli.json("devices")["devices"][0]["max_buffer_bytes"] == 1 << 16
    assert cli.check(cpu_island(80))["cpu_nodes"] > cli.check(cpu_island(8))["cpu_nodes"]


def test_only_a_gpu_answers_to_gpu(cli):
    graph = two_layers()
    if all(device["type"] == "software" for device in cli.json("devices")["devices"]):
        assert "only the software device" in cli.error("run", graph.path, "--device", "gpu", kind="usage")
    mock(cli, "discrete")
    assert cli.check(graph, "--device", "gpu")["device"]["type"] == "discrete"


def test_devices_promises_no_more_of_nan_than_vulkan_does(cli):
    assert "NaN and infinity hold in +, - and *" in cli("devices").stdout
