"""The packages work wherever they are unpacked, with nothing from the checkout."""

import shlex
from pathlib import Path

from cli_support import BUILD, ROOT, Graph, call, mock

CONSUMER = Path(__file__).parent / "consumer"


def test_the_archive_runs_and_serves_cmake_and_pkg_config(cli):
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "TGZ", "-B", Path.cwd() / "packed")
    (archive,) = Path("packed").glob("*.tar.gz")
    call("tar", "-xf", archive)
    prefix = Path(archive.name.removesuffix(".tar.gz")).rename("moved").resolve()
    g = Graph()
    g.save(g.op("mul", g.input("x", [3]), g.constant([2, 3, 4]), name="y"))
    env = {"PATH": cli.env["PATH"], "XDG_CACHE_HOME": cli.env["XDG_CACHE_HOME"]}

    assert f"=> {ROOT}/" not in call("ldd", prefix / "bin" / "vkfuse", env=env)
    assert "agree" in call(prefix / "bin" / "vkfuse", "verify", g.path, env=env)

    carried = " ".join(library.name for library in prefix.rglob("lib/vkfuse/*"))
    assert not [name for name in ("heif", "x265", "tiff", "jbig") if name in carried]
    licences = " ".join(str(text).lower() for text in (prefix / "share/doc/vkfuse/licenses").glob("*/*"))
    parties = "shaderc glslang spirv fmt spdlog cli11 nlohmann rapidjson utfcpp vulkan"
    for party in f"{parties} jpeg png webp gif exif minizip zlib xxhash".split():
        assert party in licences.replace(str(prefix).lower(), "")

    call("cmake", "-S", CONSUMER, "-B", "consumer", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", "consumer")
    assert call("consumer/consumer", g.path, env=env).split() == ["2", "3", "4"]

    mock(cli, "gone_at_exit")
    mocked = env | {key: cli.env[key] for key in ("LD_LIBRARY_PATH", "MOCK_VULKAN")}
    assert call("consumer/global", g.path, env=mocked).split() == ["1"]

    any_rows = Path("rows.json")
    any_rows.write_text(Path(g.path).read_text().replace('"shape": [3]', '"shape": ["n", 3]', 1))
    assert call("consumer/shapes", any_rows, env=env).splitlines() == ["y[1]=4 y[4]=4 y[1]=4 2"] * 2

    (pc_file,) = prefix.rglob("vkfuse.pc")
    flags = shlex.split(call("pkg-config", "--cflags", "--libs", pc_file))
    rpath = f"-Wl,-rpath,{pc_file.parent.parent}"
    call(
        "cc", "-std=c99", "-Wall", "-Werror", "-pedantic", CONSUMER / "main.c", *flags, rpath, "-o", "from_c"
    )
    assert call("./from_c", g.path, env=env).split() == ["2", "3", "4"]


def test_the_debian_package_holds_the_tool_and_the_library(cli):
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "DEB", "-B", Path.cwd() / "packed")
    (package,) = Path("packed").glob("*.deb")
    call("ar", "x", package)
    call("tar", "-xf", "data.tar.gz")
    assert call("usr/bin/vkfuse", "--version") == cli("--version").stdout
    assert Path("usr/include/vkfuse/vkfuse.h").exists()
    assert list(Path("usr").rglob("libvkfuse.so"))
