"""The first three stages of ResNet-18: an openly licensed backbone for the same neck and head."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from harmonizer_training.network.blocks import Conv

_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


def _conv(inputs: int, outputs: int, kernel: int, stride: int, *, relu: bool) -> Conv:
    activation = nn.ReLU(inplace=True) if relu else nn.Identity()
    return Conv(inputs, outputs, kernel, stride, activation=activation, eps=1e-5)


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.cv1 = _conv(inputs, outputs, 3, stride, relu=True)
        self.cv2 = _conv(outputs, outputs, 3, 1, relu=False)
        self.shortcut = nn.Identity() if stride == 1 else _conv(inputs, outputs, 1, stride, relu=False)

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu_(self.cv2(self.cv1(features)).add_(self.shortcut(features)))


def resnet_stages() -> list[nn.Module]:
    """The stem and three stages, at strides 4, 4, 8 and 16. A fourth would add a quarter to the time."""
    return [
        nn.Sequential(_conv(3, 64, 7, 2, relu=False), nn.MaxPool2d(3, 2, 1), nn.ReLU(inplace=True)),
        nn.Sequential(_Residual(64, 64), _Residual(64, 64)),
        nn.Sequential(_Residual(64, 128, 2), _Residual(128, 128)),
        nn.Sequential(_Residual(128, 256, 2), _Residual(256, 256)),
    ]


def from_classifier(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Renames a timm or torchvision ResNet-18, and moves its input normalisation into the first layer."""
    renames = (
        (r"^conv1\.", "model.0.0.conv."),
        (r"^bn1\.", "model.0.0.bn."),
        (r"^layer([123])\.(\d+)\.(conv|bn)(\d)\.", r"model.\1.\2.cv\4.\3."),
        (r"^layer([123])\.0\.downsample\.0\.", r"model.\1.0.shortcut.conv."),
        (r"^layer([123])\.0\.downsample\.1\.", r"model.\1.0.shortcut.bn."),
    )
    renamed = {
        re.sub(pattern, replacement, name): tensor.float()
        for name, tensor in tensors.items()
        for pattern, replacement in renames
        if re.match(pattern, name)
    }
    stem = renamed["model.0.0.conv.weight"] / torch.tensor(_IMAGENET_DEVIATION).view(3, 1, 1)
    offset = (stem * torch.tensor(_IMAGENET_MEAN).view(3, 1, 1)).sum((1, 2, 3))
    renamed["model.0.0.conv.weight"] = stem
    renamed["model.0.0.bn.running_mean"] = renamed["model.0.0.bn.running_mean"] + offset
    return renamed
