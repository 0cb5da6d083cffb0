"""The libraries that can run a bundle's network. Each is imported only when it is chosen."""

import logging
from importlib.metadata import distributions
from importlib.util import find_spec
from typing import Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from sweep_core.errors import InputError
from sweep_core.inference.bundle import Bundle

BACKEND_NAMES = ("auto", "openvino", "openvino-float", "onnxruntime", "cuda")
# Each lane holds a frame and a tile's working memory; beyond this many, cores share a tile instead.
MAX_CPU_LANES = 8
# Larger tiles waste less on overlap, but each lane's working memory grows with them and with the network.
LARGE_TILE_PX = 2176
SMALL_TILE_PX = 1344
LARGE_TILE_BUDGET_BYTES = 64 * 2**20


class Backend(Protocol):
    name: str
    lanes: int
    """How many calls to `run` are worth having under way at once."""
    tile_px: int
    """The longest side of the tiles that it runs best."""

    def run(self, tiles: NDArray[np.uint8]) -> NDArray[np.float32]:
        """The network's `boxes` for its `images`. Safe to call from several threads."""
        ...


def open_backend(name: str, bundle: Bundle, threads: int | None = None) -> Backend:
    name = name.lower()
    if name not in BACKEND_NAMES:
        raise InputError(f"there is no backend {name!r}; choose from {', '.join(BACKEND_NAMES)}")
    if name == "auto":
        return _fastest(bundle, threads)
    # A tile for each core keeps them busier than all cores on one tile.
    cores = threads or cv2.getNumberOfCPUs()
    lanes = min(cores, MAX_CPU_LANES)
    roomy = lanes * bundle.network_path.stat().st_size <= LARGE_TILE_BUDGET_BYTES
    tile_px = LARGE_TILE_PX if roomy else SMALL_TILE_PX
    if name.startswith("openvino"):
        if not find_spec("openvino"):
            raise InputError("backend openvino is not installed; use --backend onnxruntime")
        from sweep_core.inference.backends.openvino import OpenVinoBackend

        network = (name == "openvino" and bundle.int8_path) or bundle.network_path
        return OpenVinoBackend(name, network, lanes, cores, tile_px)
    from sweep_core.inference.backends.onnxruntime import OnnxRuntimeBackend

    if name == "cuda":
        return OnnxRuntimeBackend.on_cuda(bundle.network_path, SMALL_TILE_PX)
    return OnnxRuntimeBackend.on_cpu(bundle.network_path, lanes, cores, tile_px)


def _fastest(bundle: Bundle, threads: int | None) -> Backend:
    if list(distributions(name="onnxruntime-gpu")):
        try:
            return open_backend("cuda", bundle)
        except InputError as error:
            logging.getLogger(__name__).warning("%s; searching on the CPU instead", error)
    return open_backend("openvino" if find_spec("openvino") else "onnxruntime", bundle, threads)
