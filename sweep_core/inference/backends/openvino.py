"""OpenVINO, the fastest on x86 processors."""

import sys
import threading

import numpy as np
from numpy.typing import NDArray

from sweep_core.errors import InputError
from sweep_core.inference.bundle import Bundle

# Importing OpenVINO's converter, which is not needed here, sends telemetry. OpenVINO does without it.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino  # noqa: E402


class OpenVinoBackend:
    name = "openvino"
    tile_px = 1344

    def __init__(self, bundle: Bundle, threads: int | None) -> None:
        core = openvino.Core()
        settings = {
            "PERFORMANCE_HINT": "THROUGHPUT",
            "ENABLE_CPU_PINNING": False,
            "NUM_STREAMS": threads or 2,
        }
        try:
            self._network = core.compile_model(
                core.read_model(bundle.network_path.read_bytes()), "CPU", settings
            )
        except RuntimeError as error:
            raise InputError(
                f"OpenVINO cannot load {bundle.network_path}: {' '.join(str(error).split())}"
            ) from error
        self.lanes = int(self._network.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS"))
        self._thread = threading.local()

    def run(self, tiles: NDArray[np.uint8]) -> NDArray[np.float32]:
        if not hasattr(self._thread, "request"):
            self._thread.request = self._network.create_infer_request()
        boxes: NDArray[np.float32] = self._thread.request.infer([tiles], share_inputs=True)[0]
        return boxes
