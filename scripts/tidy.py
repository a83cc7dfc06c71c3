"""Run clang-tidy on the named C++ files, on all cores.

Each is checked through the translation units of build/compile_commands.json that hold it, so a unity build
makes this several times quicker too. A unit that passed is not checked again until one of its files, the
configuration or clang-tidy changes.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
WHEEL_BUILD = ROOT / "build-wheel"  # for the module and the provider
PASSED = ROOT / ".deps" / "tidy-passed"
# A macro of nanobind's that clang-tidy takes for a subtraction.
NOT_AN_EXPRESSION = "-DNB_BACKEND_PYPI=nanobind-backend"
# For sources that the ordinary build leaves out, such as the fuzzer.
PLAIN_FLAGS = [
    "-std=c++20",
    '-DVKFUSE_FUZZ_READER="json"',
    *(f"-I{ROOT / folder}" for folder in ("lib", "lib/include", "test")),
    f"-isystem{ROOT / '.deps/wheel/include/onnxruntime/core/session'}",
]


@dataclass
class Unit:
    source: Path
    flags: list[str]
    files: set[Path]  # those of the project, the source included


def make_unit(source: Path, flags: list[str]) -> Unit:
    command = ["c++", *flags, "-MM", "-MG", str(source)]
    rule = subprocess.run(command, cwd=BUILD, capture_output=True, text=True, check=True).stdout
    paths = (BUILD / name for name in shlex.split(rule.replace("\\\n", " "))[1:])
    return Unit(source, flags, {path.resolve() for path in paths if path.exists()})


def build_units(wanted: set[Path], pool: ThreadPoolExecutor) -> list[Unit]:
    """The units that hold a wanted source, and one more for each wanted header that those leave out."""
    flags = {}
    databases = [folder / "compile_commands.json" for folder in (BUILD, WHEEL_BUILD)]
    for entry in (entry for file in databases if file.exists() for entry in json.loads(file.read_text())):
        if entry["file"].endswith((".cpp", ".cxx")):
            words = shlex.split(entry["command"])
            flags[Path(entry["file"])] = [
                word for word in words[1 : words.index("-o")] if word != NOT_AN_EXPRESSION
            ]
    chosen = []
    left = set(wanted)
    units = list(pool.map(make_unit, flags, flags.values()))
    for suffixes in ({".cpp"}, {".hpp"}):
        for unit in units:
            if any(path.suffix in suffixes for path in unit.files & left):
                chosen.append(unit)
                left -= unit.files
    return chosen + [make_unit(path, PLAIN_FLAGS) for path in sorted(left) if path.suffix == ".cpp"]


def check(unit: Unit, version: bytes) -> bool:
    digest = hashlib.sha256(version)
    for path in [ROOT / ".clang-tidy", *sorted(unit.files)]:
        digest.update(path.read_bytes())
    stamp = PASSED / digest.hexdigest()
    if stamp.exists():
        return True
    command = ["clang-tidy", "--quiet", str(unit.source), "--", *unit.flags, "-Wno-everything"]
    done = subprocess.run(command, cwd=BUILD, capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout or done.stderr, end="", flush=True)
        return False
    stamp.touch()
    return True


def main(names: list[str]) -> int:
    wanted = {Path(name).resolve() for name in names if name.endswith("pp")}
    version = subprocess.run(["clang-tidy", "--version"], capture_output=True, check=True).stdout
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        units = sorted(build_units(wanted, pool), key=lambda unit: -len(unit.files))
        results = list(pool.map(lambda unit: check(unit, version), units))
    missed = wanted.difference(*(unit.files for unit in units))
    for path in sorted(missed):
        print(f"{path}: no source includes it")
    print(f"clang-tidy: {sum(results)} of {len(results)} units pass, with {len(wanted - missed)} files")
    return 0 if all(results) and not missed else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
