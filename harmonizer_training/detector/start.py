"""The network that training starts from."""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from harmonizer_training.detector.settings import DetectorSettings
from harmonizer_training.network import Network, keep_class, load_weights
from harmonizer_training.network.resnet import from_classifier
from harmonizer_training.pretrained import weights_file
from sweep_core.errors import InputError
from sweep_core.inference.bundle import Manifest
from sweep_core.inference.library import choose_bundle


@dataclass(frozen=True)
class Start:
    network: Network
    pretrained: bool
    manifest: Manifest
    """What the weights have learnt from so far, and under which licence."""


def starting_point(settings: DetectorSettings) -> Start:
    torch.manual_seed(settings.seed)
    if settings.start:
        return _from_detector(settings.start, settings.size)
    if settings.backbone:
        network = Network(settings.size or "n", backbone="resnet18")
        _load_classifier(network, settings.backbone)
        origin = f"backbone from {_shown(settings.backbone)}"
        return Start(network, True, Manifest(name=network.architecture, training_data=(origin,)))
    network = Network(settings.size or "l")
    return Start(network, False, Manifest(name=network.architecture))


def _shown(source: str) -> str:
    return Path(source).name if Path(source).exists() else source


def _from_detector(source: str, size: str | None) -> Start:
    if source.lower().endswith(".safetensors"):
        network = load_weights(Path(source))
        manifest = Manifest(name=network.architecture, training_data=(f"weights from {_shown(source)}",))
    else:
        bundle = choose_bundle(source)
        if not bundle.weights_path.is_file():
            raise InputError(
                f"{bundle.folder} cannot be trained further: it has no {bundle.weights_path.name}"
            )
        network, manifest = load_weights(bundle.weights_path), bundle.manifest
    if size and size != network.size:
        raise InputError(f"size {size} was asked for, but {source} is a {network.architecture}")
    return Start(keep_class(network), True, manifest)


def _load_classifier(network: Network, source: str) -> None:
    refusal = InputError(f"{source}: not a ResNet-18 in safetensors with timm's tensor names")
    try:
        tensors = from_classifier(load_file(weights_file(source)))
        missing, unexpected = network.load_state_dict(tensors, strict=False)
    except (SafetensorError, KeyError, RuntimeError) as error:
        raise refusal from error
    if unexpected or any(int(name.split(".")[1]) < len(network.layers_of("backbone")) for name in missing):
        raise refusal
