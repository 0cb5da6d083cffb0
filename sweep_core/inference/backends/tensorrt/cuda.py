"""The few calls to CUDA's runtime that feeding an engine takes."""

import ctypes
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sweep_core.errors import SkysweepError


class GpuError(SkysweepError):
    """The GPU, its driver or TensorRT failed."""


@dataclass(frozen=True)
class Cuda:
    runtime: Any
    """The module `cuda.bindings.runtime`."""

    def call(self, function: str, *arguments: object) -> Any:
        """Each function returns a status, and then its result if it has one."""
        try:
            status, *results = getattr(self.runtime, function)(*arguments)
        except RuntimeError as error:  # The driver's library is missing.
            raise GpuError(f"{function} failed: {error}") from error
        if status != self.runtime.cudaError_t.cudaSuccess:
            raise GpuError(f"{function} failed with {status.name}")
        return results[0] if results else None

    def gpu(self) -> tuple[str, int]:
        """The name of the GPU in use, and its memory in bytes."""
        found = self.call("cudaGetDeviceProperties", self.call("cudaGetDevice"))
        name = found.name.partition(b"\0")[0].decode()
        return f"{name} (sm{found.major}{found.minor})", int(found.totalGlobalMem)


class Buffer:
    """Pinned memory and its twin on the GPU. Only a pinned copy can run while the GPU computes."""

    def __init__(self, cuda: Cuda, size_bytes: int) -> None:
        self._cuda, self._size_bytes = cuda, size_bytes
        self._host_address = int(cuda.call("cudaMallocHost", size_bytes))
        try:
            self.device_address = int(cuda.call("cudaMalloc", size_bytes))
        except GpuError:
            cuda.call("cudaFreeHost", self._host_address)
            raise

    def host_array(self, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        """Raises, rather than overrun, if the array does not fit."""
        memory = (ctypes.c_uint8 * self._size_bytes).from_address(self._host_address)
        return np.ndarray(shape, dtype, memoryview(memory))

    def upload(self, size_bytes: int, stream: object) -> None:
        direction = self._cuda.runtime.cudaMemcpyKind.cudaMemcpyHostToDevice
        self._cuda.call(
            "cudaMemcpyAsync", self.device_address, self._host_address, size_bytes, direction, stream
        )

    def download(self, size_bytes: int, stream: object) -> None:
        direction = self._cuda.runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost
        self._cuda.call(
            "cudaMemcpyAsync", self._host_address, self.device_address, size_bytes, direction, stream
        )

    def __enter__(self) -> "Buffer":
        return self

    def __exit__(self, *_: object) -> None:
        self._cuda.call("cudaFree", self.device_address)
        self._cuda.call("cudaFreeHost", self._host_address)
