"""Errors, warnings and the log."""

import logging
import warnings

log = logging.getLogger("vkfuse")


class Error(RuntimeError):
    """Whatever vkfuse refuses or fails at. `kind` is "usage", "invalid", "unsupported" or "device"."""

    def __init__(self, message: str, kind: str = "usage") -> None:
        super().__init__(message)
        self.kind = kind


class VkfuseWarning(UserWarning):
    """The result is right, but something is slower than it could be, or was not used."""


def note(text: str) -> None:
    log.info("%s", text)


def warn(text: str) -> None:
    warnings.warn(text, VkfuseWarning, stacklevel=3)
