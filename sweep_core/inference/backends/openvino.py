"""OpenVINO, the fastest on x86 processors."""

import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep_core.errors import InputError, SkysweepError
from sweep_core.inference.backends.compiled import CompiledFile, NotStoredError
from sweep_core.inference.backends.interface import Backend

# Importing OpenVINO's converter, which is not needed here, sends telemetry. OpenVINO does without it.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino  # noqa: E402

FIRST_CALL = (1, 64, 64, 3)


class OpenVinoBackend(Backend):
    batch = 1

    def __init__(self, name: str, network: Path, lanes: int, cores: int, tile_px: int) -> None:
        self.name, self.lanes, self.tile_px = name, lanes, tile_px
        # Pinned threads would wait for a core that is decoding the next frame.
        settings = {"NUM_STREAMS": lanes, "INFERENCE_NUM_THREADS": cores, "ENABLE_CPU_PINNING": False}
        try:
            self._network = _compiled(network.read_bytes(), settings)
        except RuntimeError as error:
            raise InputError(f"OpenVINO cannot load {network}: {' '.join(str(error).split())}") from error
        self._thread = threading.local()
        # The bindings set themselves up in their first call, and can hang if two lanes make it at once.
        sides = self._network.input().get_partial_shape()
        least = [
            side.get_length() if side.is_static else size
            for side, size in zip(sides, FIRST_CALL, strict=True)
        ]
        self.run(np.zeros(least, np.uint8))

    def run(self, tiles: NDArray[np.uint8]) -> NDArray[np.float32]:
        try:
            if not hasattr(self._thread, "request"):
                self._thread.request = self._network.create_infer_request()
            boxes: NDArray[np.float32] = self._thread.request.infer([tiles], share_inputs=True)[0]
        except RuntimeError as error:  # Named, so that the next backend can take over.
            raise SkysweepError(f"OpenVINO failed: {' '.join(str(error).split())}") from error
        return boxes


def _compiled(network: bytes, settings: dict[str, int]) -> Any:
    """For tiles of any size: a fixed one gains a few percent, but costs a compilation and moves scores."""
    core = openvino.Core()
    device = (core.get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES"))
    stored = CompiledFile(network, settings, f"OpenVINO {openvino.get_version()} on {list(device)}")
    with suppress(NotStoredError, RuntimeError):
        return core.import_model(stored.read(), "CPU", settings)
    compiled = core.compile_model(core.read_model(network), "CPU", settings)
    with suppress(RuntimeError):
        stored.write(compiled.export_model().getvalue())
    return compiled
