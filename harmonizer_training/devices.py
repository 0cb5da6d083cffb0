"""The processor or GPU that torch computes on."""

import ctypes
import os
import platform

import torch

from harmonizer_training.settings import Device
from sweep_core.errors import InputError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def choose_device(wanted: Device) -> torch.device:
    """Also sets the device up for many steps of the same shape."""
    if wanted == "cuda" and not torch.cuda.is_available():
        raise InputError("device cuda was asked for, but this PyTorch sees no CUDA device")
    if wanted != "cpu" and torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    else:
        device = torch.device("cpu")
        _keep_freed_memory()
    return device


def _keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, which must then zero its pages again every step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
