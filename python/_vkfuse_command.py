"""Starts the commands. It lies outside the package so that `vkfuse` need not wait for NumPy's import."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these two, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(Path(__file__).with_name("vkfuse") / "vkfuse", ["vkfuse", *sys.argv[1:]])


def export() -> int:
    try:
        from vkfuse.export import main as export_models

        return export_models()
    except ModuleNotFoundError as missing:
        sys.exit(f"the exporter needs {missing.name}: pip install 'vkfuse[export]'")
