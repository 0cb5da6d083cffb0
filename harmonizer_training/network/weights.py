"""Networks from and to their tensors."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from harmonizer_training.network.blocks import BOX_AND_OBJECTNESS
from harmonizer_training.network.yolov5 import DEPTH_AND_WIDTH, HEAD_LAYER, Network, scaled_width
from sweep_core.errors import InputError

_ANCHORS = f"model.{HEAD_LAYER}.anchors"
_OUTPUTS = f"model.{HEAD_LAYER}.m."


def from_state_dict(tensors: Mapping[str, Tensor], source: object = "the weights") -> Network:
    """The float32 network, in eval mode, that these tensors belong to. `source` names them in errors."""
    network = _empty_network(tensors, source)
    wanted = network.state_dict()
    for name, blank in wanted.items():
        if name.endswith("num_batches_tracked"):
            continue
        if name not in tensors or tensors[name].shape != blank.shape:
            fault = "has the wrong shape" if name in tensors else "is missing"
            raise InputError(f"{source}: not a whole {network.architecture}: {name} {fault}")
        if not tensors[name].isfinite().all():
            raise InputError(f"{source}: {name} holds values that are not numbers")
    if extra := [name for name in tensors if name not in wanted and not name.endswith("anchor_grid")]:
        raise InputError(f"{source}: not a plain {network.architecture}: it also has {extra[0]}")
    network.load_state_dict({name: tensors.get(name, blank) for name, blank in wanted.items()})
    return network.eval()


def _empty_network(tensors: Mapping[str, Tensor], source: object) -> Network:
    neck, outputs = tensors.get("model.10.conv.weight"), tensors.get(f"{_OUTPUTS}0.bias")
    if neck is not None and outputs is not None and _ANCHORS in tensors:
        classes = outputs.numel() // 3 - BOX_AND_OBJECTNESS
        for size in DEPTH_AND_WIDTH:
            if neck.shape[:1] == (scaled_width(size, 512),) and classes >= 1:
                return Network(size, classes, "resnet18" if "model.0.0.conv.weight" in tensors else "yolov5")
    raise InputError(f"{source}: not a YOLOv5 n, s, m, l or x detector of release 6 or 7")


def keep_class(network: Network, index: int = 0) -> Network:
    """A copy whose head has only this class, with the same boxes and scores for it."""
    if not 0 <= index < network.head.classes:
        raise InputError(f"there is no class {index}: the model has {network.head.classes}")
    tensors = network.state_dict()
    rows = [*range(BOX_AND_OBJECTNESS), BOX_AND_OBJECTNESS + index]
    for name, tensor in tensors.items():
        if name.startswith(_OUTPUTS):
            tensors[name] = tensor.unflatten(0, (network.head.anchors.shape[1], -1))[:, rows].flatten(0, 1)
    return from_state_dict(tensors)


def load_weights(path: Path) -> Network:
    if not path.is_file():
        raise InputError(f"{path}: no such weights file")
    try:
        return from_state_dict(load_file(path), path)
    except SafetensorError as error:
        raise InputError(f"{path}: not a safetensors file ({error})") from error


def save_weights(network: Network, path: Path) -> None:
    """Stores half precision, as the official releases do."""
    tensors = {
        name: (tensor.half() if tensor.is_floating_point() else tensor).cpu().contiguous()
        for name, tensor in network.state_dict().items()
    }
    path.write_bytes(save(tensors))
