"""Where a run computes: the device, the precision, and its place among `torchrun`'s processes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import distributed

from harmonizer_training.detector.settings import DetectorSettings
from harmonizer_training.devices import choose_device

Value = TypeVar("Value")

_PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: torch.dtype
    rank: int
    processes: int

    def gathered(self, value: Value) -> list[Value]:
        """Each process's value, in order of rank."""
        if self.processes == 1:
            return [value]
        values: list[Any] = [None] * self.processes
        distributed.all_gather_object(values, value)
        return values


@contextmanager
def claim_hardware(settings: DetectorSettings) -> Iterator[Hardware]:
    device = choose_device(settings.device)
    precision = _PRECISIONS.get(settings.precision) or _fastest_precision(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Hardware(device, precision, 0, 1)
        return
    distributed.init_process_group(
        "nccl" if device.type == "cuda" and distributed.is_nccl_available() else "gloo"
    )
    try:
        yield Hardware(device, precision, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def _fastest_precision(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    # Without the instructions for it, bfloat16 is many times slower than float32.
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if native else torch.float32
