"""Keyword arguments as the text that the table of options takes."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from . import _native
from ._messages import Error


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(int(value))
    return os.fsdecode(value) if isinstance(value, bytes | os.PathLike) else str(value)


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _size(value: Any) -> str:
    return "..".join(map(str, value)) if _is_sequence(value) else str(value)


def _sizes(value: Any) -> str:
    return "x".join(map(_size, value)) if _is_sequence(value) else str(value)


def option_values(key: str, value: Any) -> list[str]:
    """None gives no value, and so the default."""
    takes_list = _native.takes_list(key)
    if value is None:
        return []
    if key == "shape" and isinstance(value, Mapping):
        return [f"{name}={_sizes(sizes)}" for name, sizes in value.items()]
    if key.startswith("carry") and isinstance(value, Mapping):
        return [f"{output}={name}" for output, name in value.items()]
    if not _is_sequence(value):
        return [_text(value)]
    if not takes_list:
        raise Error(f"{key} takes one value, not {value!r}")
    items = list(value)
    if key == "shape" and not any(isinstance(item, str) for item in items):
        return [_sizes(items)]
    return [_text(item) for item in items]
