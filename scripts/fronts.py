"""Time a model from Python, host to host. bench.py runs each front in a process of its own.

usage: fronts.py session|provider|webgpu MODEL PRECISION REPEAT
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import harness
import numpy as np

FRONTS = ("session", "provider", "webgpu")
WARMUP = 20


def webgpu_session(model: Path) -> Any:
    import onnxruntime as ort
    import onnxruntime_ep_webgpu as webgpu

    ort.register_execution_provider_library("webgpu", webgpu.get_library_path())
    options = ort.SessionOptions()
    devices = [device for device in ort.get_ep_devices() if device.ep_name == webgpu.get_ep_name()]
    options.add_provider_for_devices(devices[:1], {})
    return ort.InferenceSession(model, options, enable_fallback=0)


def runner(front: str, model: Path, precision: str) -> Callable[[dict[str, Any]], list[Any]]:
    import vkfuse.provider

    if front == "session":
        own = vkfuse.Session(model, precision=precision, tuning="none")
        return lambda feed: list(own.run(feed).values())
    if front == "provider":
        session = vkfuse.provider.InferenceSession(
            model, precision=precision, tuning="none", require_gpu=True
        )
    else:
        session = webgpu_session(model)
    return lambda feed: session.run(None, feed)


def main(front: str, model: Path, precision: str, repeat: int) -> None:
    files, answers = harness.saved_values(model)
    feed = {name: np.load(file) for name, file in files.items()}
    run = runner(front, model, precision)
    times = []
    for _ in range(WARMUP + repeat):
        begin = time.perf_counter()
        outputs = run(feed)
        times.append(1000 * (time.perf_counter() - begin))
    print(
        json.dumps(
            {"ms": statistics.median(times[WARMUP:]), "error": harness.relative_error(outputs, answers)}
        )
    )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3], int(sys.argv[4]))
