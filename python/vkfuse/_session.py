"""A model on a device."""

import functools
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import dense
from ._messages import Error
from ._options import option_values

File = str | os.PathLike[str]
Inputs = Mapping[str, Any] | Any
"""Arrays by name, or the array alone for a model that needs only one."""


class Value(NamedTuple):
    """An input or an output. An open dimension is a name. What is not known before a run is None."""

    name: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | str, ...] | None


class Picture(NamedTuple):
    """A point (x, y) of the picture lies in `array` at point * scale + offset."""

    array: NDArray[Any]
    size: tuple[int, int]
    scale: tuple[float, float]
    offset: tuple[int, int]


def devices() -> list[dict[str, Any]]:
    """The Vulkan devices, the best first, as `vkfuse devices --json` lists them."""
    found: list[dict[str, Any]] = json.loads(_native.devices())
    return found


def _value(entry: dict[str, Any]) -> Value:
    dtype, shape = entry["dtype"], entry["shape"]
    return Value(entry["name"], dtype and np.dtype(dtype), None if shape is None else tuple(shape))


class Session:
    """A model on a device. Threads may share it; their runs take turns.

    `model` is the path of an ONNX file or a JSON graph, or its bytes. The other keywords are the command's
    flags of optimization, of the device and of the cache: precision="fp16", device="gpu", keep_fp32=["head"],
    shape={"x": (1, 3, 224, 224)} and so on.
    """

    def __init__(
        self,
        model: File | bytes | bytearray | memoryview,
        *,
        cut_at: str | Sequence[str] = (),
        labels: File | None = None,
        **options: Any,
    ) -> None:
        keywords = [
            (key, os.fsencode(text)) for key, value in options.items() for text in option_values(key, value)
        ]
        cuts = [cut_at] if isinstance(cut_at, str) else list(cut_at)
        self._labels = None if labels is None else _native.read_labels(os.fsencode(labels))
        if isinstance(model, bytes | bytearray | memoryview):
            self._native = _native.Session(b"model.onnx", bytes(model), cuts, keywords)
        elif isinstance(model, str | os.PathLike):
            self._native = _native.Session(os.fsencode(model), None, cuts, keywords)
        else:
            raise Error(f"a model is a path or bytes, not {type(model).__name__}")
        description = json.loads(self._native.description())
        self.inputs: list[Value] = [_value(entry) for entry in description["inputs"]]
        self.device: dict[str, str] = description["device"]
        self.metadata: dict[str, Any] = description["metadata"]
        self._needed: list[str] = [entry["name"] for entry in description["inputs"] if not entry["optional"]]

    @property
    def outputs(self) -> list[Value]:
        """With the types of the last compilation."""
        return [_value(entry) for entry in json.loads(self._native.status())["outputs"]]

    @property
    def compilations(self) -> int:
        """How many times it has planned and compiled."""
        return int(json.loads(self._native.status())["compilations"])

    @property
    def promoted(self) -> list[str]:
        """The values that it widened, because halves overflowed."""
        return list(json.loads(self._native.status())["promoted"])

    @property
    def weight_bytes(self) -> int:
        """All the weights that its device holds."""
        return int(json.loads(self._native.status())["weight_bytes"])

    @property
    def pinned(self) -> list[str]:
        """The sizes whose every change compiles again, each with the node that needs it fixed."""
        return list(json.loads(self._native.status())["pinned"])

    @property
    def state(self) -> dict[str, NDArray[Any]]:
        """A copy of the carried values, by input. Assign it to go back to them."""
        return self._native.state()

    @state.setter
    def state(self, values: Mapping[str, Any]) -> None:
        self._native.set_state(self._arrays(values))

    def reset(self) -> None:
        """Forgets the carried values, so that the next run is a first one."""
        self._native.set_state({})

    @functools.cached_property
    def labels(self) -> list[str]:
        """The names of the classes, from the `labels` file or else from the model."""
        return self._native.labels() if self._labels is None else self._labels

    def run(self, inputs: Inputs) -> dict[str, NDArray[Any]]:
        """The outputs, in the model's order. They are the caller's to keep and to change."""
        return self._native.run(self._arrays(inputs))

    def read_picture(
        self, path: File, *, input: str | None = None, preset: str | None = None, **settings: Any
    ) -> Picture:
        """A picture as the value of an input. `settings` are the picture flags, such as resize and mean."""
        name = self._only_input("say which with input=") if input is None else input
        text = json.dumps(
            {key: None if item is None else np.asarray(item).tolist() for key, item in settings.items()}
        )
        array, report = self._native.read_picture(os.fsencode(path), name, preset or "", text)
        return Picture(array, **{key: tuple(pair) for key, pair in json.loads(report).items()})

    def preprocess(self, path: File, **settings: Any) -> NDArray[Any]:
        """The array of `read_picture`."""
        return self.read_picture(path, **settings).array

    def profile(self, inputs: Inputs | None = None, *, repeat: int = 1) -> dict[str, Any]:
        """Each kernel's time, as the `profile` of `vkfuse run --json`. With no inputs, they are random."""
        arrays = None if inputs is None else self._arrays(inputs)
        return dict(json.loads(self._native.profile(arrays, repeat)))

    def verify(
        self,
        inputs: Inputs | None = None,
        *,
        expect: Mapping[str, Any] | None = None,
        tolerance: float | None = None,
    ) -> dict[str, Any]:
        """Checks every pass and kernel, and reports as `vkfuse verify --json`. See its "passed"."""
        if tolerance is not None and not tolerance >= 0:
            raise Error(f"tolerance is a number from 0 on, not {tolerance}")
        arrays = None if inputs is None else self._arrays(inputs)
        return dict(json.loads(self._native.verify(arrays, self._arrays(expect or {}), tolerance)))

    def _only_input(self, advice: str) -> str:
        if len(self._needed) != 1:
            raise Error(f"the model has the inputs {self._needed}; {advice}")
        return self._needed[0]

    def _arrays(self, inputs: Inputs) -> dict[str, NDArray[Any]]:
        if not isinstance(inputs, dict | Mapping):
            inputs = {self._only_input("give a dict of arrays by name"): inputs}
        return {str(name): dense(name, value) for name, value in inputs.items()}
