"""The libraries that can run a bundle's network. Each is imported only when it is chosen."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

import cv2

from sweep_core.errors import InputError
from sweep_core.inference.backends.fallback import FallingBack
from sweep_core.inference.backends.interface import Backend
from sweep_core.inference.bundle import Bundle, Variant

# The variants that each backend prefers to the original network, quickest first.
VARIANTS: dict[str, tuple[Variant, ...]] = {
    "tensorrt": ("int8-tensorrt", "fp16"),
    "tensorrt-float": (),
    "cuda": ("fp16",),
    "openvino": ("int8-cpu",),
    "openvino-float": (),
    "onnxruntime": (),
}
# Each lane holds a frame and a tile's working memory; beyond this many, cores share a tile instead.
MAX_CPU_LANES = 8
# Larger tiles waste less on overlap, but each lane's working memory grows with them and with the network.
LARGE_TILE_PX = 2176
SMALL_TILE_PX = 1344
LARGE_TILE_BUDGET_BYTES = 64 * 2**20


def installed_backends() -> list[str]:
    """Quickest first."""
    present = {
        "tensorrt": find_spec("tensorrt"),
        "cuda": list(distributions(name="onnxruntime-gpu")),
        "openvino": find_spec("openvino"),
        "onnxruntime": find_spec("onnxruntime"),
    }
    return [name for name, found in present.items() if found]


def ways_to_run(bundle: Bundle) -> list[tuple[str, Path]]:
    """Each installed backend with each network of the bundle that suits it, quickest first."""
    return [(name, network) for name in installed_backends() for network in bundle.networks(VARIANTS[name])]


def open_fastest(bundle: Bundle, threads: int | None, alert: Callable[[str], None]) -> Backend:
    openers = {
        f"{name} with {network.name}": partial(open_backend, name, bundle, threads, network)
        for name, network in ways_to_run(bundle)
    }
    return FallingBack(openers, alert)


def open_backend(
    name: str, bundle: Bundle, threads: int | None = None, network: Path | None = None
) -> Backend:
    """`network` is a file to run in place of the variant that the backend would choose."""
    if name not in VARIANTS:
        raise InputError(f"there is no backend {name!r}; choose from auto, {', '.join(VARIANTS)}")
    network = network or bundle.networks(VARIANTS[name])[0]
    # A tile for each core keeps them busier than all cores on one tile.
    cores = threads or cv2.getNumberOfCPUs()
    lanes = min(cores, MAX_CPU_LANES)
    roomy = lanes * bundle.network_path.stat().st_size <= LARGE_TILE_BUDGET_BYTES
    tile_px = LARGE_TILE_PX if roomy else SMALL_TILE_PX
    try:
        if name.startswith("tensorrt"):
            from sweep_core.inference.backends.tensorrt.backend import TensorRtBackend
            from sweep_core.inference.backends.tensorrt.cuda import Cuda

            trt, cuda = import_module("tensorrt"), Cuda(import_module("cuda.bindings.runtime"))
            return TensorRtBackend(name, network, bundle.manifest.input, trt, cuda)
        if name.startswith("openvino"):
            from sweep_core.inference.backends.openvino import OpenVinoBackend

            return OpenVinoBackend(name, network, lanes, cores, tile_px)
        from sweep_core.inference.backends.onnxruntime import OnnxRuntimeBackend
    except ImportError as error:
        raise InputError(f"backend {name} is not installed: {error}") from error
    if name == "cuda":
        return OnnxRuntimeBackend.on_cuda(network, SMALL_TILE_PX)
    return OnnxRuntimeBackend.on_cpu(network, lanes, cores, tile_px)
