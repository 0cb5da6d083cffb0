"""Reads the tensors of an official YOLOv5 `.pt` file without running any code from it."""

import pickle
import re
import zipfile
from pathlib import Path

import torch
from torch import Tensor

from sweep_core.errors import InputError

# The checkpoint pickles a whole network. Each of its layer classes is replaced by one that does nothing.
_LAYER_CLASS = re.compile(r"(yolov5\.)?models\.(yolo|common|experimental)\.\w+|torch\.nn\.modules\.\w+\.\w+")
# Training leaves NumPy scalars and paths among its settings, which are not needed here.
_IGNORED_VALUE = re.compile(
    r"numpy\.(_?core\.multiarray\.(scalar|_reconstruct)|dtype|ndarray)|pathlib\.(_local\.)?\w*Path"
)


class _Inert:
    """Takes whatever the pickle gives it, and keeps only its attributes."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        if isinstance(state, dict):
            self.__dict__.update(state)


def read_checkpoint(path: Path) -> tuple[dict[str, Tensor], object]:
    """The state dict, of the averaged weights where there are any, and the class names if they are given."""
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a PyTorch checkpoint, or is cut short")
    try:
        named = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        if refused := [
            name for name in named if not (_LAYER_CLASS.fullmatch(name) or _IGNORED_VALUE.fullmatch(name))
        ]:
            remedy = (
                "export it to ONNX and import that"
                if refused[0].startswith("ultralytics")
                else "it was not run"
            )
            raise InputError(
                f"{path} is not a YOLOv5 checkpoint: it refers to {sorted(refused)[0]}; {remedy}"
            )
        with torch.serialization.safe_globals([(type("Inert", (_Inert,), {}), name) for name in named]):
            contents = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, ValueError, EOFError) as error:
        raise InputError(f"{path} cannot be read as a checkpoint: {str(error).splitlines()[0]}") from error
    network = (
        (contents.get("ema") or contents.get("model") or contents) if isinstance(contents, dict) else contents
    )
    if isinstance(network, dict):
        return {name: value for name, value in network.items() if isinstance(value, Tensor)}, None
    return _tensors(network), getattr(network, "names", None)


def _tensors(layer: object, prefix: str = "") -> dict[str, Tensor]:
    own = {**getattr(layer, "_parameters", {}), **getattr(layer, "_buffers", {})}
    tensors = {prefix + name: value.detach() for name, value in own.items() if isinstance(value, Tensor)}
    for name, child in getattr(layer, "_modules", {}).items():
        tensors |= _tensors(child, f"{prefix}{name}.")
    return tensors
