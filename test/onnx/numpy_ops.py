"""Plain definitions of a few operators, in float64, that share nothing with vkfuse."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def pad(x, top, left, bottom, right, value=0.0):
    return np.pad(x.astype(np.float64), [(0, 0), (0, 0), (top, bottom), (left, right)], constant_values=value)


def windows(x, size, stride=1):
    """Of shape [n, c, height, width, *size]."""
    return sliding_window_view(x.astype(np.float64), size, (2, 3))[:, :, ::stride, ::stride]


def conv(x, w, stride=1):
    return np.einsum("nchwij,ocij->nohw", windows(x, w.shape[2:], stride), w)


def conv_transpose(x, w, stride, groups=1):
    """With no padding removed."""
    height, width = ((size - 1) * stride + 1 for size in x.shape[2:])
    parts = []
    for xs, ws in zip(np.split(x, groups, 1), np.split(w, groups, 0), strict=True):
        y = np.zeros((len(x), w.shape[1], height + w.shape[2] - 1, width + w.shape[3] - 1))
        for i, j in np.ndindex(w.shape[2:]):
            y[:, :, i : i + height : stride, j : j + width : stride] += np.einsum(
                "nchw,co->nohw", xs, ws[..., i, j]
            )
        parts.append(y)
    return np.concatenate(parts, 1)


def softmax(x, axis=-1):
    e = np.exp(x.astype(np.float64) - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def standardize(x, axis):
    x = x.astype(np.float64)
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 1e-5)


def batch_norm(x, scale, bias, mean, var):
    return np.moveaxis((np.moveaxis(x, 1, -1) - mean) / np.sqrt(var + 1e-5) * scale + bias, -1, 1)
