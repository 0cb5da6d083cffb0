"""YOLOv5 (releases 6 and 7), written from its published shape so that it loads the official weights."""

import math
from collections.abc import Sequence
from typing import Literal, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from harmonizer_training.network.blocks import C3, SPPF, Conv, Head
from harmonizer_training.network.resnet import resnet_stages
from harmonizer_training.settings import Frozen

Backbone = Literal["yolov5", "resnet18"]

DEPTH_AND_WIDTH = {"n": (0.33, 0.25), "s": (0.33, 0.5), "m": (0.67, 0.75), "l": (1.0, 1.0), "x": (1.33, 1.25)}
STRIDES = (8, 16, 32)
ANCHORS_PX: Sequence[Sequence[tuple[int, int]]] = (
    ((10, 13), (16, 30), (33, 23)),
    ((30, 61), (62, 45), (59, 119)),
    ((116, 90), (156, 198), (373, 326)),
)
# Upright, lying and crouched people as a drone sees them.
PERSON_ANCHORS_PX = (
    ((7, 13), (13, 26), (24, 15)),
    ((24, 52), (52, 26), (48, 56)),
    ((64, 140), (140, 64), (180, 180)),
)
HEAD_LAYER = "24"


def scaled_width(size: str, channels: int) -> int:
    return math.ceil(channels * DEPTH_AND_WIDTH[size][1] / 8) * 8


def _scaled_depth(size: str, repeats: int) -> int:
    return max(round(repeats * DEPTH_AND_WIDTH[size][0]), 1)


class Network(nn.Module):
    """RGB from 0 to 1, NCHW, sides a multiple of 32, to one raw head map for each stride."""

    def __init__(self, size: str = "n", classes: int = 1, backbone: Backbone = "yolov5") -> None:
        super().__init__()
        self.size = size
        self.backbone = backbone
        widths = [scaled_width(size, channels) for channels in (256, 512, 1024)]
        if backbone == "yolov5":
            layers, feature_widths, anchors_px = _backbone(size), widths, ANCHORS_PX
            self._feature_layers, self._early_layers, self._backbone_layers = (4, 6, 9), 3, 10
        else:
            layers = [*resnet_stages(), Conv(256, widths[1], 3, 2)]
            feature_widths, anchors_px = [128, 256, widths[1]], PERSON_ANCHORS_PX
            self._feature_layers, self._early_layers, self._backbone_layers = (2, 3, 4), 2, 4
        # Keyed by the official layer numbers. The gaps are upsampling and joining, which have no weights.
        self.model = nn.ModuleDict({str(number): layer for number, layer in enumerate(layers)})
        self.model.update(_neck(size, feature_widths))
        self.model[HEAD_LAYER] = Head(widths, classes, anchors_px, STRIDES)

    @property
    def architecture(self) -> str:
        return f"yolov5{self.size}" + ("" if self.backbone == "yolov5" else f"-{self.backbone}")

    @property
    def head(self) -> Head:
        return cast(Head, self.model[HEAD_LAYER])

    def layers_of(self, part: Frozen) -> list[nn.Module]:
        """`stem` is the first layer, and `early` the backbone as far as stride 4."""
        count = {
            "none": 0,
            "stem": 1,
            "early": self._early_layers,
            "backbone": self._backbone_layers,
            "backbone+neck": -1,
        }
        return list(self.model.values())[: count[part]]

    def features(self, images: Tensor) -> list[Tensor]:
        levels = []
        for number in range(self._feature_layers[-1] + 1):
            images = self.model[str(number)](images)
            if number in self._feature_layers:
                levels.append(images)
        return levels

    def forward(self, images: Tensor) -> list[Tensor]:
        fine, middle, coarse = self.features(images)
        layer = self.model
        coarse = layer["10"](coarse)
        middle = layer["14"](layer["13"](torch.cat([_doubled(coarse), middle], 1)))
        fine = layer["17"](torch.cat([_doubled(middle), fine], 1))
        middle = layer["20"](torch.cat([layer["18"](fine), middle], 1))
        coarse = layer["23"](torch.cat([layer["21"](middle), coarse], 1))
        maps: list[Tensor] = self.head([fine, middle, coarse])
        return maps


def _doubled(features: Tensor) -> Tensor:
    doubled: Tensor = functional.interpolate(features, scale_factor=2.0, mode="nearest")
    return doubled


def _backbone(size: str) -> list[nn.Module]:
    width = scaled_width(size, 64)
    layers: list[nn.Module] = [Conv(3, width, 6, 2)]
    for channels, repeats in ((128, 3), (256, 6), (512, 9), (1024, 3)):
        wider = scaled_width(size, channels)
        layers += [Conv(width, wider, 3, 2), C3(wider, wider, _scaled_depth(size, repeats), residual=True)]
        width = wider
    return [*layers, SPPF(width, width)]


def _neck(size: str, feature_widths: Sequence[int]) -> dict[str, nn.Module]:
    fine, middle, coarse = (scaled_width(size, channels) for channels in (256, 512, 1024))
    repeats = _scaled_depth(size, 3)
    return {
        "10": Conv(feature_widths[2], middle),
        "13": C3(middle + feature_widths[1], middle, repeats, residual=False),
        "14": Conv(middle, fine),
        "17": C3(fine + feature_widths[0], fine, repeats, residual=False),
        "18": Conv(fine, fine, 3, 2),
        "20": C3(2 * fine, middle, repeats, residual=False),
        "21": Conv(middle, middle, 3, 2),
        "23": C3(2 * middle, coarse, repeats, residual=False),
    }
