"""Runs an engine. One lane's tiles are copied to or from the GPU while the other's are computed."""

import logging
import math
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep_core.inference.backends.compiled import CompiledFile, NotStoredError
from sweep_core.inference.backends.tensorrt.cuda import Buffer, Cuda, GpuError
from sweep_core.inference.backends.tensorrt.engines import TILE_PX, Shapes, build_engine
from sweep_core.inference.bundle import INPUT_NAME, OUTPUT_NAME, NetworkInput

# A Jetson's GPU shares its memory with everything else on board.
WORKSPACE_SHARE = 0.25
FLOAT_BYTES = 4

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Lane:
    stream: Any
    images: Buffer
    boxes: Buffer


class TensorRtBackend:
    lanes = 2
    tile_px = TILE_PX

    def __init__(self, name: str, network: Path, network_input: NetworkInput, trt: Any, cuda: Cuda) -> None:
        shapes = Shapes.of(network_input)
        self.name, self.batch, self._cuda = name, shapes.most[0], cuda
        try:
            # Each of these must outlive the next.
            self._logger = trt.Logger(trt.Logger.WARNING)
            self._runtime = trt.Runtime(self._logger)
            self._engine = self._load_engine(trt, network, shapes)
        except TypeError as error:  # How the bindings say that a runtime or a builder could not start CUDA.
            raise GpuError(f"TensorRT could not start: {error}") from error
        # The lanes share one context, and so one set of activations, which is most of the memory.
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise GpuError("the GPU has too little memory for this model")
        self._computing = threading.Lock()
        self._idle: SimpleQueue[_Lane] = SimpleQueue()
        sizes = math.prod(shapes.most), math.prod(self._shape_boxes(shapes.most)) * FLOAT_BYTES
        with ExitStack() as held:
            for _ in range(self.lanes):
                stream = cuda.call("cudaStreamCreate")
                held.callback(cuda.call, "cudaStreamDestroy", stream)
                images, boxes = (held.enter_context(Buffer(cuda, size)) for size in sizes)
                self._idle.put(_Lane(stream, images, boxes))
            self._held = held.pop_all()

    def run(self, tiles: NDArray[np.uint8]) -> NDArray[np.float32]:
        lane = self._idle.get()
        try:
            lane.images.host_array(tiles.shape, np.uint8)[...] = tiles
            lane.images.upload(tiles.nbytes, lane.stream)
            with self._computing:
                boxes = lane.boxes.host_array(self._shape_boxes(tiles.shape), np.float32)
                if not (
                    self._context.set_tensor_address(INPUT_NAME, lane.images.device_address)
                    and self._context.set_tensor_address(OUTPUT_NAME, lane.boxes.device_address)
                    and self._context.execute_async_v3(int(lane.stream))
                ):
                    raise GpuError("TensorRT could not start the engine")
                # A context may not be changed, or started again, while it is running.
                self._cuda.call("cudaStreamSynchronize", lane.stream)
            lane.boxes.download(boxes.nbytes, lane.stream)
            self._cuda.call("cudaStreamSynchronize", lane.stream)
            # Half precision that overflows would otherwise look like ground with nobody on it.
            if np.isnan(boxes[..., 4]).any():
                raise GpuError("the engine gave scores that are not numbers")
            return boxes.copy()
        finally:
            self._idle.put(lane)

    def close(self) -> None:
        with suppress(GpuError):  # After a fault on the GPU every call fails.
            self._held.close()
        self._context = self._engine = None

    def _shape_boxes(self, images_shape: tuple[int, ...]) -> tuple[int, ...]:
        if not self._context.set_input_shape(INPUT_NAME, images_shape):
            raise GpuError(f"the engine does not take tiles of shape {images_shape}")
        return tuple(self._context.get_tensor_shape(OUTPUT_NAME))

    def _load_engine(self, trt: Any, network: Path, shapes: Shapes) -> Any:
        gpu, memory_bytes = self._cuda.gpu()

        def limit_memory(config: Any) -> None:
            config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, int(WORKSPACE_SHARE * memory_bytes))

        compiler = f"TensorRT {trt.__version__} on {gpu}"
        stored = CompiledFile(network.read_bytes(), shapes, compiler)
        try:
            built = stored.read()
        except NotStoredError as reason:
            log.warning("building an engine for %s, which takes minutes: %s", compiler, reason)
            stored.write(built := build_engine(trt, self._logger, network, shapes, limit_memory))
        engine = self._runtime.deserialize_cuda_engine(built)
        if engine is None:
            stored.discard()
            raise GpuError(f"{compiler} could not load its engine; the next start builds it anew")
        types = engine.get_tensor_dtype(INPUT_NAME), engine.get_tensor_dtype(OUTPUT_NAME)
        if types != (trt.DataType.UINT8, trt.DataType.FLOAT):
            raise GpuError(f"the engine takes {types[0]} and gives {types[1]}, not bytes and floats")
        return engine
