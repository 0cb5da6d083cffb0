"""The libraries that can run a bundle's network. Each is imported only when it is chosen."""

import logging
from collections.abc import Callable
from importlib.util import find_spec
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from sweep_core.errors import InputError
from sweep_core.inference.bundle import Bundle


class Backend(Protocol):
    name: str
    lanes: int
    """How many calls to `run` are worth having under way at once."""
    tile_px: int
    """The longest side of the tiles that it runs best."""

    def run(self, tiles: NDArray[np.uint8]) -> NDArray[np.float32]:
        """The network's `boxes` for its `images`. Safe to call from several threads."""
        ...


def _openvino(bundle: Bundle, threads: int | None) -> Backend:
    if not find_spec("openvino"):
        raise InputError("backend openvino is not installed; use --backend onnxruntime")
    from sweep_core.inference.backends.openvino import OpenVinoBackend

    return OpenVinoBackend(bundle, threads)


def _onnxruntime(bundle: Bundle, threads: int | None) -> Backend:
    from sweep_core.inference.backends.onnxruntime import OnnxRuntimeBackend

    return OnnxRuntimeBackend.on_cpu(bundle, threads)


def _cuda(bundle: Bundle, threads: int | None) -> Backend:
    from sweep_core.inference.backends.onnxruntime import OnnxRuntimeBackend

    return OnnxRuntimeBackend.on_cuda(bundle)


def _fastest(bundle: Bundle, threads: int | None) -> Backend:
    from importlib.metadata import distributions

    if any(distributions(name="onnxruntime-gpu")):
        try:
            return _cuda(bundle, threads)
        except InputError as error:
            logging.getLogger(__name__).warning("%s; searching on the CPU instead", error)
    return (_openvino if find_spec("openvino") else _onnxruntime)(bundle, threads)


_OPENERS: dict[str, Callable[[Bundle, int | None], Backend]] = {
    "auto": _fastest,
    "openvino": _openvino,
    "onnxruntime": _onnxruntime,
    "cuda": _cuda,
}


def open_backend(name: str, bundle: Bundle, threads: int | None = None) -> Backend:
    if name.lower() not in _OPENERS:
        raise InputError(f"there is no backend {name!r}; choose from {', '.join(_OPENERS)}")
    return _OPENERS[name.lower()](bundle, threads)
