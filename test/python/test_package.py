import importlib.metadata
import json
import os
import subprocess
import sys
from pathlib import Path

import vkfuse
from small_models import python

COMMAND = Path(sys.executable).with_name("vkfuse")


def test_the_command_and_the_module_read_the_bundled_digit():
    model, picture = vkfuse.MODELS / "digits.onnx", vkfuse.MODELS / "seven.png"
    report = json.loads(subprocess.check_output([COMMAND, "run", model, "--input", picture, "--json"]))
    session = vkfuse.Session(model)
    scores = session.run(session.preprocess(picture))["scores"]
    assert session.labels[scores.argmax()] == report["outputs"][0]["top"][0]["label"] == "seven"
    assert scores.max() == report["outputs"][0]["max"]
    assert session.device == report["device"]
    assert session.metadata["vkfuse.labels"] == session.labels


def test_the_command_keeps_its_exit_status_and_version():
    assert (
        subprocess.run([sys.executable, "-m", "vkfuse", "run", "no.onnx"], capture_output=True).returncode
        == 2
    )
    assert importlib.metadata.version("vkfuse") == vkfuse.__version__
    assert vkfuse.__version__ in subprocess.check_output([COMMAND, "--version"], text=True)


def test_it_holds_types_licences_and_a_shaderc_for_matrices():
    files = [str(file).lower() for file in importlib.metadata.files("vkfuse")]
    assert {"vkfuse/py.typed", "vkfuse/_native.pyi", "vkfuse/_native.abi3.so"} <= set(files)
    licences = " ".join(file for file in files if "/licenses/" in file)
    parties = (
        "shaderc glslang spirv vulkan fmt spdlog cli11 nlohmann rapidjson utfcpp xxhash minizip nanobind"
    )
    for party in f"{parties} onnxruntime jpeg png webp gif exif lcms".split():
        assert party in licences
    assert not [
        file for file in files if file.startswith("vkfuse.libs") and ("heif" in file or "tiff" in file)
    ]
    assert not [device for device in vkfuse.devices() if "shaderc" in device["matrix_note"]]


def test_with_no_driver_the_error_says_what_to_install():
    env = {key: value for key, value in os.environ.items() if not key.startswith("VK_")}
    env |= {"VK_DRIVER_FILES": "none.json", "VK_ICD_FILENAMES": "none.json"}
    done = python("import vkfuse; vkfuse.Session(vkfuse.MODELS / 'digits.onnx')", env=env)
    assert "install your GPU's driver" in done.stderr
    assert 'device="cpu"' in done.stderr


def test_the_exporter_names_its_extra():
    done = python("import sys, _vkfuse_command; sys.modules['torch'] = None; _vkfuse_command.export()")
    assert "vkfuse[export]" in done.stderr
    assert COMMAND.with_name("vkfuse-export").exists()
