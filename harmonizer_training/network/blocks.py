"""The layers that YOLOv5 is built from. Attribute names are those of the official state dicts."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

BOX_AND_OBJECTNESS = 5


class Conv(nn.Module):
    """Convolution, BatchNorm and an activation, which is SiLU unless another is given."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        activation: nn.Module | None = None,
        eps: float = 1e-3,
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
        self.bn: nn.Module = nn.BatchNorm2d(outputs, eps=eps, momentum=0.03)
        self.act = activation or nn.SiLU(inplace=True)

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = self.act(self.bn(self.conv(features)))
        return result


def fold_batch_norms(module: nn.Module) -> None:
    """Merges each BatchNorm into its convolution, in place. Outputs in eval mode stay the same."""
    for layer in list(module.modules()):
        if isinstance(layer, Conv) and isinstance(layer.bn, nn.BatchNorm2d):
            layer.conv = fuse_conv_bn_eval(layer.conv.eval(), layer.bn.eval())
            layer.bn = nn.Identity()


class Bottleneck(nn.Module):
    def __init__(self, width: int, residual: bool) -> None:
        super().__init__()
        self.cv1 = Conv(width, width)
        self.cv2 = Conv(width, width, 3)
        self.residual = residual

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.cv2(self.cv1(features))
        return features + change if self.residual else change


class C3(nn.Module):
    """Half the channels go through bottlenecks, and half go round them."""

    def __init__(self, inputs: int, outputs: int, repeats: int, *, residual: bool) -> None:
        super().__init__()
        half = outputs // 2
        self.cv1 = Conv(inputs, half)
        self.cv2 = Conv(inputs, half)
        self.cv3 = Conv(2 * half, outputs)
        self.m = nn.Sequential(*(Bottleneck(half, residual) for _ in range(repeats)))

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = self.cv3(torch.cat([self.m(self.cv1(features)), self.cv2(features)], 1))
        return result


class SPPF(nn.Module):
    """Widens the view with three max-pools in a row."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.cv1 = Conv(inputs, inputs // 2)
        self.cv2 = Conv(inputs // 2 * 4, outputs)

    def forward(self, features: Tensor) -> Tensor:
        pooled = [self.cv1(features)]
        for _ in range(3):
            pooled.append(functional.max_pool2d(pooled[-1], 5, 1, 2))
        result: Tensor = self.cv2(torch.cat(pooled, 1))
        return result


class Head(nn.Module):
    """One 1x1 convolution a level. Its channels are anchor-major: x, y, w, h, objectness, classes."""

    anchors: Tensor
    """(levels, anchors, 2): width and height, divided by the level's stride."""

    def __init__(
        self,
        widths: Sequence[int],
        classes: int,
        anchors_px: Sequence[Sequence[tuple[int, int]]],
        strides: Sequence[int],
    ) -> None:
        super().__init__()
        self.classes = classes
        self.strides = tuple(strides)
        self.register_buffer("anchors", torch.tensor(anchors_px) / torch.tensor(strides).view(-1, 1, 1))
        per_level = self.anchors.shape[1]
        self.m = nn.ModuleList()
        for width, stride in zip(widths, strides, strict=True):
            output = nn.Conv2d(width, per_level * (BOX_AND_OBJECTNESS + classes), 1)
            assert output.bias is not None
            # Start out expecting few objects, or the empty cells would swamp the first steps.
            bias = output.bias.data.view(per_level, -1)
            bias[:, 4] += math.log(8 / (640 / stride) ** 2)
            bias[:, BOX_AND_OBJECTNESS:] += math.log(0.6 / (classes - 0.99999))
            self.m.append(output)

    def forward(self, levels: Sequence[Tensor]) -> list[Tensor]:
        return [output(level) for output, level in zip(self.m, levels, strict=True)]
