"""Networks that end as other programs' ONNX exports do, written from the published layouts."""

import io
import warnings

import torch
from torch import nn


class DecodedYolov5(nn.Module):
    """(batch, candidates, 5 + classes): centre, size, objectness and classes, by level, anchor, y and x."""

    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, images):
        head, levels = self.network.head, []
        for raw, anchors, stride in zip(self.network(images), head.anchors, head.strides, strict=True):
            height, width = int(raw.shape[2]), int(raw.shape[3])
            cells = raw.reshape(1, len(anchors), -1, height, width).permute(0, 1, 3, 4, 2).sigmoid()
            offsets, roots, scores = cells.split((2, 2, 1 + head.classes), 4)
            grid = (
                torch.cartesian_prod(torch.arange(height), torch.arange(width)).flip(1).view(height, width, 2)
            )
            centres = (offsets * 2 + (grid - 0.5)) * stride
            sizes = (roots * 2) ** 2 * (anchors * stride).view(-1, 1, 1, 2)
            levels.append(torch.cat([centres, sizes, scores], 4).reshape(1, -1, 5 + head.classes))
        return torch.cat(levels, 1)


def stock_onnx(network, width, height, opset=17):
    """Float RGB in, for one image of one size."""
    encoded = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.eval(),
            (torch.zeros(1, 3, height, width),),
            encoded,
            input_names=["images"],
            output_names=["output0"],
            opset_version=opset,
            dynamo=False,
        )
    return encoded.getvalue()


class TinyYolov8(nn.Module):
    """A small network with the anchor-free head of YOLOv8 and YOLO11: (batch, 4 + classes, candidates)."""

    STRIDES = (8, 16, 32)

    def __init__(self, classes, attention=False):
        super().__init__()
        self.stages = nn.ModuleList(
            [nn.Conv2d(3, 8, 8, 8), nn.Conv2d(8, 8, 3, 2, 1), nn.Conv2d(8, 8, 3, 2, 1)]
        )
        self.boxes = nn.ModuleList(nn.Conv2d(8, 64, 1) for _ in self.STRIDES)
        self.classes = nn.ModuleList(nn.Conv2d(8, classes, 1) for _ in self.STRIDES)
        self.average = nn.Conv2d(16, 1, 1, bias=False)
        self.average.weight.data = torch.arange(16.0).view(1, 16, 1, 1)
        self.attention = attention

    def forward(self, features):
        levels, points, strides = [], [], []
        for stage, boxes, classes, stride in zip(
            self.stages, self.boxes, self.classes, self.STRIDES, strict=True
        ):
            features = nn.functional.silu(4 * stage(features))
            _, channels, height, width = map(int, features.shape)
            if self.attention and stride == 32:  # Ties the export to one size, as YOLO11's does.
                flat = features.reshape(1, channels, height * width)
                features = (flat @ (flat.transpose(1, 2) @ flat).softmax(-1)).reshape(
                    1, channels, height, width
                )
            levels.append(torch.cat([boxes(features), classes(features)], 1).flatten(2))
            points.append(torch.cartesian_prod(torch.arange(height), torch.arange(width)).flip(1).T + 0.5)
            strides.append(torch.full((height * width,), float(stride)))
        rows, points = torch.cat(levels, 2), torch.cat(points, 1)
        sides = self.average(rows[:, :64].reshape(1, 4, 16, -1).transpose(1, 2).softmax(1)).reshape(1, 4, -1)
        low, high = points - sides[:, :2], points + sides[:, 2:]
        boxes = torch.cat([(low + high) / 2, high - low], 1) * torch.cat(strides)
        return torch.cat([boxes, rows[:, 64:].sigmoid()], 1)
