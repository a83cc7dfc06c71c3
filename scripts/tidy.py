"""Run clang-tidy on the named sources of build/compile_commands.json, on all cores.

A source that passed is not checked again until it, a header that it includes, the configuration or clang-tidy
changes. A header is checked through the sources that include it.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = ROOT / ".deps" / "tidy-passed"


def project_files(entry: dict[str, str]) -> list[Path]:
    """The source and the headers of the project that it includes."""
    words = shlex.split(entry["command"])
    output = words.index("-o")
    del words[output : output + 2]
    rule = subprocess.run(
        [*words, "-MM", "-MG"], cwd=entry["directory"], capture_output=True, text=True
    ).stdout
    paths = (Path(entry["directory"], name) for name in shlex.split(rule.replace("\\\n", " "))[1:])
    return [path for path in paths if path.exists()] or [Path(entry["file"])]


def check(entry: dict[str, str], version: bytes) -> bool:
    source = Path(entry["file"])
    folders = [folder for folder in source.parents if folder.is_relative_to(ROOT)]
    configurations = [path for folder in folders if (path := folder / ".clang-tidy").exists()]
    digest = hashlib.sha256(version)
    for path in [*configurations, *project_files(entry)]:
        digest.update(path.read_bytes())
    stamp = PASSED / digest.hexdigest()
    if stamp.exists():
        return True
    command = ["clang-tidy", "--quiet", "-p", str(ROOT / "build"), "--extra-arg=-Wno-unknown-warning-option"]
    done = subprocess.run([*command, str(source)], capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout or done.stderr, end="", flush=True)
        return False
    stamp.touch()
    return True


def main(names: list[str]) -> int:
    wanted = {Path(name).resolve() for name in names}
    database = json.loads((ROOT / "build" / "compile_commands.json").read_text())
    entries = {path: entry for entry in database if (path := Path(entry["file"]).resolve()) in wanted}
    version = subprocess.run(["clang-tidy", "--version"], capture_output=True, check=True).stdout
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda entry: check(entry, version), entries.values()))
    print(f"clang-tidy: {sum(results)} of {len(results)} sources pass")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
