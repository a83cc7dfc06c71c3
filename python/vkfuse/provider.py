"""vkfuse as an execution provider of an unmodified ONNX Runtime."""

import json
import os
import threading
from pathlib import Path
from typing import Any

from . import _native
from ._messages import Error
from ._options import option_values

_KEYS = "vkfuse.options"
_registering = threading.Lock()


def get_library_path() -> str:
    """For `onnxruntime.register_execution_provider_library`."""
    return str(Path(__file__).with_name("libvkfuse_provider.so"))


def get_ep_name() -> str:
    return "VkfuseExecutionProvider"


def get_ep_names() -> list[str]:
    return [get_ep_name()]


def _onnxruntime() -> Any:
    try:
        import onnxruntime
    except ImportError as cause:
        raise Error("the provider needs ONNX Runtime: pip install onnxruntime") from cause
    if not hasattr(onnxruntime, "register_execution_provider_library"):
        raise Error(f"ONNX Runtime {onnxruntime.__version__} takes no plug-ins: pip install -U onnxruntime")
    return onnxruntime


def _ep_devices(ort: Any) -> list[Any]:
    def ours() -> list[Any]:
        return [device for device in ort.get_ep_devices() if device.ep_name == get_ep_name()][:1]

    with _registering:
        if not ours():
            ort.register_execution_provider_library("vkfuse", get_library_path())
        return ours()


def _entry(options: Any, key: str) -> str | None:
    try:
        return str(options.get_session_config_entry(key))
    except RuntimeError:
        return None


def _add_provider(ort: Any, options: Any, texts: dict[str, str]) -> None:
    """Programs use one SessionOptions for several sessions, and it can take a provider only once."""
    earlier = _entry(options, _KEYS)
    if earlier is None:
        options.add_provider_for_devices(_ep_devices(ort), {})
    texts = dict.fromkeys((earlier or "").split(), "") | texts
    entries = {f"ep.{get_ep_name().lower()}.{key}": text for key, text in texts.items()}
    for key, text in (entries | {_KEYS: " ".join(texts)}).items():
        if _entry(options, key) != text:
            options.add_session_config_entry(key, text)


def InferenceSession(
    path_or_bytes: str | bytes | os.PathLike[str],
    sess_options: Any = None,
    providers: Any = None,
    provider_options: Any = None,
    **options: Any,
) -> Any:
    """An `onnxruntime.InferenceSession` that runs on vkfuse, with the options of a `vkfuse.Session`.

    `providers` and `provider_options` are ignored, so that a call needs no other change. What vkfuse leaves
    runs on ONNX Runtime's CPU provider.
    """
    ort = _onnxruntime()
    texts = {}
    for key, value in options.items():
        if items := option_values(key, value):
            texts[key] = json.dumps(items) if _native.takes_list(key) else items[0]
    sess_options = sess_options or ort.SessionOptions()
    _add_provider(ort, sess_options, texts)
    return ort.InferenceSession(path_or_bytes, sess_options, enable_fallback=0)
