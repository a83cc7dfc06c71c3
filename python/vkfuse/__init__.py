"""Optimizes neural networks and runs them on any Vulkan GPU."""

from pathlib import Path

from ._messages import Error, VkfuseWarning
from ._native import version as __version__
from ._session import Picture, Session, Value, devices

MODELS = Path(__file__).with_name("models")
"""The folder of the bundled models."""

__all__ = ["MODELS", "Error", "Picture", "Session", "Value", "VkfuseWarning", "__version__", "devices"]
