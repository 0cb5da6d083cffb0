"""Turns a YOLOv5, YOLOv8 or YOLO11 ONNX file into a bundle's network.

The export's own decoding has all its classes and one image size built in. So the graph is cut at the
head's last convolutions, those are trimmed to the person class, and a decoder for any size is added.
The result is used only if it gives the file's own answers; a head of another build is kept whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from harmonizer_training.export.classes import class_names, person_classes
from harmonizer_training.export.ends import (
    DISTANCE_BINS,
    anchored_boxes,
    anchorless_boxes,
    finished,
    selected_boxes,
)
from harmonizer_training.export.graph import OLDEST_OPSET, Graph, attributes_of
from harmonizer_training.export.probe_pictures import probe_picture
from sweep_core.errors import InputError
from sweep_core.inference.backends.onnxruntime import open_session
from sweep_core.inference.bundle import INPUT_NAME, OUTPUT_NAME, NetworkInput

USUAL_SIZE_PX = 640
COARSEST_STRIDE = 64


@dataclass(frozen=True)
class _Export:
    """A foreign file, and what it answers to a test picture."""

    model: onnx.ModelProto
    picture: NDArray[np.uint8]
    head: list[onnx.NodeProto]
    head_maps: list[NDArray[Any]]
    output: NDArray[Any]
    anchored: bool
    classes: int

    @property
    def size(self) -> tuple[int, int]:
        return self.picture.shape[2], self.picture.shape[1]

    def stride_of(self, head_map: NDArray[Any]) -> int:
        return int(self.size[0] // head_map.shape[3])


def convert(path: Path, asked_classes: Sequence[int]) -> tuple[onnx.ModelProto, NetworkInput]:
    model = _load(path)
    if [value.name for value in model.graph.output] == [OUTPUT_NAME] and model.producer_name == "skysweep":
        _, height, width, _ = (side.dim_value for side in model.graph.input[0].type.tensor_type.shape.dim)
        return model, _input_taken(model, (width, height) if width else None)
    names = {entry.key: entry.value for entry in model.metadata_props}.get("names")
    export = _examine(path, model, len(class_names(names)))
    people = person_classes(path, names, export.classes, asked_classes)

    def whole(size: tuple[int, int] | None) -> onnx.ModelProto:
        graph = Graph(model)
        return finished(
            graph, [selected_boxes(graph, model.graph.output[0].name, export.anchored, people)], size
        )

    def trimmed(size: tuple[int, int] | None) -> onnx.ModelProto:
        graph = Graph(model)
        return finished(
            graph, (_anchored_levels if export.anchored else _anchorless_levels)(graph, export, people), size
        )

    expected = _answer(whole(export.size), export.picture)
    if expected is None or not (0 <= expected[..., 4].min() <= expected[..., 4].max() <= 1):
        raise InputError(f"{path} is not a YOLOv5, YOLOv8 or YOLO11 detector: its output holds no scores")
    if _is_usual_head(export):
        for size in (None, export.size):
            candidate = trimmed(size)
            if _agree(_answer(candidate, export.picture), expected) and (size or _stride_taken(candidate)):
                return candidate, _input_taken(candidate, size)
    return whole(export.size), NetworkInput(fixed_size=export.size)


def _load(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path)
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise InputError(f"{path} is not a whole ONNX file: {error}") from error
    versions = [entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")]
    if not versions or not model.graph.output:
        raise InputError(f"{path} is not an ONNX model")
    if versions[0] < OLDEST_OPSET:
        raise InputError(f"{path} uses opset {versions[0]}; export it again with {OLDEST_OPSET} or later")
    return model


def _examine(path: Path, model: onnx.ModelProto, named_classes: int) -> _Export:
    graph = Graph(model)
    inputs = [value for value in graph.proto.input if graph.weights(value.name) is None]
    sides = [side.dim_value for side in inputs[0].type.tensor_type.shape.dim] if len(inputs) == 1 else []
    if len(sides) != 4 or sides[1] not in (0, 3):
        raise InputError(
            f"{path} is not a YOLO detector: it does not take one (batch, 3, height, width) image"
        )
    if sides[0] > 1:
        raise InputError(f"{path} takes only batches of {sides[0]}; export it again with a batch of 1")
    picture = probe_picture(sides[3] or USUAL_SIZE_PX, sides[2] or USUAL_SIZE_PX)
    rgb = (picture[..., ::-1].transpose(0, 3, 1, 2) / 255).astype(
        helper.tensor_dtype_to_np_dtype(inputs[0].type.tensor_type.elem_type)
    )

    def is_head(node: onnx.NodeProto) -> bool:
        kernel = graph.weights(node.input[1]) if node.op_type == "Conv" else None
        # A convolution that only averages a distance histogram is part of the decoding.
        return node.op_type == "Conv" and (kernel is None or list(kernel.dims) != [1, DISTANCE_BINS, 1, 1])

    output_name = model.graph.output[0].name
    reached = graph.upstream([output_name], lambda node: is_head(node) or node.op_type == "Shape")
    head = [node for node in reached if is_head(node)]
    wanted = [output_name, *(node.output[0] for node in head)]
    probe = graph.ending_in([helper.make_empty_tensor_value_info(name) for name in wanted])
    output, *head_maps = open_session(probe.SerializeToString(), path).run(wanted, {inputs[0].name: rgb})
    if output.ndim != 3 or min(output.shape[1:]) < 5:
        raise InputError(
            f"{path} is not a YOLOv5, YOLOv8 or YOLO11 detector: its output is {list(output.shape)}"
        )
    if any(node.op_type in ("TopK", "NonMaxSuppression") for node in graph.upstream([output_name])):
        raise InputError(f"{path} picks its own boxes (NMS or end-to-end); export it again without that")
    # Candidates outnumber classes in all but tiny images, where the class names settle it.
    anchored = output.shape[2] == 5 + named_classes if named_classes else output.shape[1] > output.shape[2]
    classes = output.shape[2] - 5 if anchored else output.shape[1] - 4
    if classes < 1 or named_classes not in (0, classes):
        raise InputError(
            f"{path} is not a plain detector: its output {list(output.shape)} does not fit its classes"
        )
    return _Export(model, picture, head, head_maps, output, anchored, classes)


def _is_usual_head(export: _Export) -> bool:
    graph = Graph(export.model)
    if not export.head or any(graph.weights(name) is None for node in export.head for name in node.input[1:]):
        return False
    if export.anchored:
        whole_anchors = all(level.shape[1] % (5 + export.classes) == 0 for level in export.head_maps)
        return whole_anchors and sum(level.size for level in export.head_maps) == export.output.size
    channels = [[export.head_maps[index].shape[1] for index in pair] for pair in _pairs(export)]
    return all(pair == [4 * DISTANCE_BINS, export.classes] for pair in channels)


def _anchored_levels(graph: Graph, export: _Export, people: Sequence[int]) -> list[str]:
    per_anchor, levels, first_row = 5 + export.classes, [], 0
    for node, head_map in zip(export.head, export.head_maps, strict=True):
        logits = head_map.reshape(-1, per_anchor, head_map[0, 0].size).astype(np.float64)
        anchor_count, _, cells = logits.shape
        sizes = export.output[0, first_row : first_row + anchor_count * cells, 2:4].astype(np.float64)
        first_row += anchor_count * cells
        # Exports store anchors in many ways, but all of them decode size = (2 sigmoid)^2 * anchor.
        growth = (1 + np.tanh(logits[:, 2:4].transpose(0, 2, 1) / 2)) ** 2
        anchors_px = sizes.reshape(anchor_count, cells, 2).sum(axis=1) / growth.sum(axis=1)
        kept = [*range(5), *(5 + person for person in people)]
        trimmed = _keep_channels(
            graph, node, [a * per_anchor + row for a in range(anchor_count) for row in kept]
        )
        levels.append(anchored_boxes(graph, trimmed, anchors_px, export.stride_of(head_map), len(people)))
    return levels


def _anchorless_levels(graph: Graph, export: _Export, people: Sequence[int]) -> list[str]:
    return [
        anchorless_boxes(
            graph,
            export.head[boxes].output[0],
            _keep_channels(graph, export.head[classes], people),
            export.stride_of(export.head_maps[boxes]),
            len(people),
        )
        for boxes, classes in _pairs(export)
    ]


def _pairs(export: _Export) -> list[list[int]]:
    """The head's convolutions by level, finest first: that of the boxes, then that of the classes."""
    widths = [head_map.shape[3] for head_map in export.head_maps]
    return [
        [i for i, width in enumerate(widths) if width == level] for level in sorted(set(widths), reverse=True)
    ]


def _keep_channels(graph: Graph, convolution: onnx.NodeProto, channels: Sequence[int]) -> str:
    tensors = (graph.weights(name) for name in convolution.input[1:])
    kept = [graph.constant(numpy_helper.to_array(tensor)[list(channels)]) for tensor in tensors if tensor]
    return graph.add("Conv", convolution.input[0], *kept, **attributes_of(convolution))


def _input_taken(model: onnx.ModelProto, fixed_size: tuple[int, int] | None) -> NetworkInput:
    return (
        NetworkInput(fixed_size=fixed_size) if fixed_size else NetworkInput(stride=_stride_taken(model) or 32)
    )


def _stride_taken(model: onnx.ModelProto) -> int | None:
    """The step between the sizes that a model runs on, or None where a layer is tied to one size."""
    for step in (32, COARSEST_STRIDE):
        # Two areas, since a layer that is tied to one size takes any other with as many cells.
        pictures = probe_picture(3 * step, step), probe_picture(step, 5 * step)
        if all(_answer(model, picture) is not None for picture in pictures):
            return step
    return None


def _answer(model: onnx.ModelProto, picture: NDArray[np.uint8]) -> NDArray[np.float32] | None:
    try:
        boxes: NDArray[np.float32] = open_session(model.SerializeToString(), "").run(
            None, {INPUT_NAME: picture}
        )[0]
    except Exception:  # Whatever the reason, this form of the network cannot be used.
        return None
    return boxes


def _agree(boxes: NDArray[np.float32] | None, expected: NDArray[np.float32]) -> bool:
    """Within what half precision loses."""
    return (
        boxes is not None
        and boxes.shape == expected.shape
        and np.allclose(boxes[..., :4], expected[..., :4], rtol=0.01, atol=1)
        and np.allclose(boxes[..., 4], expected[..., 4], rtol=0.02, atol=1e-4)
    )
