"""Whatever holds numbers, as a dense NumPy array of a type that vkfuse has."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._messages import Error

_TYPES = frozenset(map(np.dtype, ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"]))


def _as_array(value: Any) -> NDArray[Any]:
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ValueError("it has masked elements; fill them")
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return np.asarray(value)
    return np.from_dlpack(value)


def dense(name: str, value: Any) -> NDArray[Any]:
    """Copies only if it must."""
    if type(value) is np.ndarray and value.dtype in _TYPES and value.flags.c_contiguous:
        return value
    try:
        array = _as_array(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as cause:
        raise Error(f"'{name}' is not an array in the CPU's memory: {cause}", "invalid") from cause
    dtype = array.dtype.newbyteorder("=")
    if dtype not in _TYPES:
        raise Error(f"'{name}' holds {array.dtype}, which vkfuse has no type for", "invalid")
    return np.asarray(array, dtype, order="C")
