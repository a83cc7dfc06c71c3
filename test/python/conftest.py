"""These tests are of the installed package. scripts/wheel runs them."""

import os
from pathlib import Path

import pytest

BUNDLED = Path(__file__).resolve().parents[2] / ".deps/vulkan/share/vulkan/icd.d"
if BUNDLED.is_dir():
    os.environ.setdefault("VK_ADD_DRIVER_FILES", str(BUNDLED))


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
