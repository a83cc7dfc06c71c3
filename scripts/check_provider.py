#!/usr/bin/env python3
"""Run ONNX's node tests through the provider, beside ONNX Runtime's own. It needs the installed wheel.

A test counts if the CPU provider passes it, whatever its types. The status is 1 if it then fails with vkfuse.
"""

import sys
import warnings
from collections import Counter
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
import vkfuse.provider
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.runner import Runner


def check(session: Any, test: Any) -> None:
    def plain(values: Any) -> list[Any]:
        return [onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values]

    inputs, answers = map(plain, test.data_sets[0])
    inputs = [np.asarray(value) if isinstance(value, np.generic) else value for value in inputs]
    feed = {entry.name: value for entry, value in zip(session.get_inputs(), inputs, strict=True)}
    Runner.assert_similar_outputs(answers, session.run(None, feed), test.rtol, max(test.atol, 1e-6))


def main() -> int:
    ort.set_default_logger_severity(4)
    warnings.simplefilter("ignore")
    counts: Counter[str] = Counter()
    for test in collect_testcases(""):
        assert test.model
        model = test.model.SerializeToString()
        try:
            check(ort.InferenceSession(model), test)
        except Exception:
            continue
        try:
            check(vkfuse.provider.InferenceSession(model), test)
            counts["right"] += 1
        except Exception as fault:
            counts["wrong"] += 1
            print(test.name, " ".join(str(fault).split())[:300], flush=True)
    print(dict(counts))
    return 1 if counts["wrong"] or not counts["right"] else 0


if __name__ == "__main__":
    sys.exit(main())
