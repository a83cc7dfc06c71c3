"""The wheel's build back end: scikit-build-core, between fetching the libraries and putting them in.

With it, `pip install` of a checkout or a git URL needs only a compiler, and gives what a built wheel does.
"""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import rattler
from scikit_build_core import build as scikit
from scikit_build_core.build import (  # noqa: F401
    build_sdist,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_wheel,
)

PREFIX = Path(__file__).resolve().parents[1] / ".deps" / "wheel"
# Each group is solved alone, and only the named packages are taken: not the C++ runtime, which must be the
# system's, nor what the last three link, of which only the headers are used.
GROUPS = (
    (
        *("shaderc >=2025", "glslang", "spirv-tools", "libvulkan-headers", "pkgconf"),
        *("cli11", "nlohmann_json", "rapidjson", "utfcpp", "spdlog", "fmt", "xxhash", "fast_float"),
        *(
            "minizip <2",
            "zlib",
            "libzlib",
            "libjpeg-turbo",
            "libpng",
            "libwebp-base",
            "giflib",
            "libexif",
            "lcms2",
        ),
    ),
    ("libtiff",),
    ("libheif",),
    ("onnxruntime-cpp >=1.24 *cpu*",),
)


async def fetch_libraries() -> None:
    records = []
    gateway = rattler.Gateway(cache_dir=PREFIX / "index")
    system = rattler.VirtualPackage.detect()
    for specs in GROUPS:
        solved = await rattler.solve(["conda-forge"], specs, gateway, virtual_packages=system)
        names = [spec.split()[0] for spec in specs]
        records += [record for record in solved if record.name.normalized in names]
    await rattler.install(records, PREFIX, cache_dir=PREFIX / "packages", show_progress=False)


def provide_libraries() -> None:
    stamp = PREFIX / "fetched"
    wanted = repr((PREFIX, GROUPS))
    if not stamp.exists() or stamp.read_text() != wanted:
        shutil.rmtree(PREFIX, ignore_errors=True)
        asyncio.run(fetch_libraries())
        stamp.write_text(wanted)
    os.environ["CMAKE_PREFIX_PATH"] = str(PREFIX)
    os.environ["PKG_CONFIG"] = str(PREFIX / "bin" / "pkgconf")
    os.environ["PKG_CONFIG_LIBDIR"] = str(PREFIX / "lib" / "pkgconfig")


def build_wheel(
    wheel_directory: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    provide_libraries()
    places = {"cmake.define.VKFUSE_VULKAN_PREFIX": str(PREFIX)}
    with tempfile.TemporaryDirectory() as folder:
        raw = scikit.build_wheel(folder, places | (config_settings or {}))
        # It renames the libraries too, so that they cannot be taken for a driver's own copies.
        repair = [sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", "repaired", raw]
        subprocess.run(repair, cwd=folder, check=True)
        (wheel,) = Path(folder, "repaired").iterdir()
        shutil.copy(wheel, wheel_directory)
    return wheel.name
