"""The two ends that every bundle's network has: pixels in, and scored person boxes out."""

from collections.abc import Sequence

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper

from harmonizer_training.export.graph import Graph
from sweep_core.inference.bundle import INPUT_NAME, OUTPUT_NAME

DISTANCE_BINS = 16


def finished(
    graph: Graph, levels: Sequence[str], fixed_size: tuple[int, int] | None = None
) -> onnx.ModelProto:
    """Gives a graph that takes RGB from 0 to 1 the bundle's input, and joins `levels` into its output."""
    (old_input,) = (value for value in graph.proto.input if graph.weights(value.name) is None)
    old_name, old_type = old_input.name, old_input.type.tensor_type.elem_type
    boxes = graph.add("Concat", *levels, axis=1)
    users = list(graph.proto.node)
    pixels = graph.add("Transpose", graph.as_float(INPUT_NAME), perm=[0, 3, 1, 2])
    if not _fold_input_into_kernel(graph, old_name):
        rgb = graph.add("Gather", pixels, graph.integers([2, 1, 0]), axis=1)
        pixels = graph.add("Mul", rgb, graph.floats(1 / 255))
    scaled = graph.add("Cast", pixels, to=old_type)
    renames = {old_name: scaled, OUTPUT_NAME: f"original/{OUTPUT_NAME}", boxes: OUTPUT_NAME}
    for node in users:
        node.input[:] = [renames.get(name, name) for name in node.input]
        node.output[:] = [renames.get(name, name) for name in node.output]
    batch, (width, height) = (1, fixed_size) if fixed_size else ("batch", ("width", "height"))
    old_input.CopyFrom(
        helper.make_tensor_value_info(INPUT_NAME, TensorProto.UINT8, [batch, height, width, 3])
    )
    return graph.ending_in(
        [helper.make_tensor_value_info(OUTPUT_NAME, TensorProto.FLOAT, [batch, "candidates", 5])]
    )


def _fold_input_into_kernel(graph: Graph, input_name: str) -> bool:
    """Lets a first convolution scale the pixels and swap red and blue, at no cost."""
    users = [node for node in graph.proto.node if input_name in node.input]
    kernel = graph.float_weights(users[0].input[1]) if [user.op_type for user in users] == ["Conv"] else None
    if kernel is None or kernel.shape[1] != 3:
        return False
    users[0].input[1] = graph.floats(kernel[:, ::-1] / 255)
    return True


def anchored_boxes(graph: Graph, head_map: str, anchors_px: ArrayLike, stride: int, classes: int) -> str:
    """Decodes one level of a YOLOv5 head, all of whose classes are people."""
    anchors = np.asarray(anchors_px, np.float32)
    by_anchor = graph.reshaped(
        graph.add("Sigmoid", graph.as_float(head_map)), 0, len(anchors), 5 + classes, -1
    )
    rows = graph.add("Transpose", by_anchor, perm=[0, 1, 3, 2])
    offsets = graph.add("Mul", graph.columns(rows, 0, 2), graph.floats(2 * stride))
    centres = graph.add("Add", offsets, _cell_points(graph, head_map, stride, -0.5))
    roots = graph.columns(rows, 2, 4)
    sizes = graph.add("Mul", graph.add("Mul", roots, roots), graph.floats(4 * anchors[:, None]))
    scores = graph.add("Mul", graph.columns(rows, 4, 5), _best(graph, rows, range(5, 5 + classes)))
    return graph.reshaped(graph.add("Concat", centres, sizes, scores, axis=-1), 0, -1, 5)


def anchorless_boxes(graph: Graph, box_map: str, class_map: str, stride: int, classes: int) -> str:
    """Decodes one level of a YOLOv8 or YOLO11 head, which gives a histogram of the distance to each side."""
    bins = graph.add(
        "Transpose", graph.reshaped(graph.as_float(box_map), 0, 4, DISTANCE_BINS, -1), perm=[0, 3, 1, 2]
    )
    steps = graph.floats(np.arange(DISTANCE_BINS)[:, None] * stride)
    distances = graph.reshaped(graph.add("MatMul", graph.add("Softmax", bins, axis=-1), steps), 0, -1, 4)
    back, ahead = graph.columns(distances, 0, 2), graph.columns(distances, 2, 4)
    offsets = graph.add("Mul", graph.add("Sub", ahead, back), graph.floats(0.5))
    centres = graph.add("Add", offsets, _cell_points(graph, box_map, stride, 0.5))
    logits = graph.add("Transpose", graph.reshaped(graph.as_float(class_map), 0, classes, -1), perm=[0, 2, 1])
    scores = graph.add("Sigmoid", _best(graph, logits, range(classes)))
    return graph.add("Concat", centres, graph.add("Add", back, ahead), scores, axis=-1)


def selected_boxes(graph: Graph, output: str, anchored: bool, people: Sequence[int]) -> str:
    """Takes boxes and person scores from an output that is already decoded."""
    rows = graph.as_float(output if anchored else graph.add("Transpose", output, perm=[0, 2, 1]))
    scores = _best(graph, rows, [(5 if anchored else 4) + person for person in people])
    if anchored:
        scores = graph.add("Mul", graph.columns(rows, 4, 5), scores)
    return graph.add("Concat", graph.columns(rows, 0, 4), scores, axis=-1)


def _best(graph: Graph, rows: str, columns: Sequence[int]) -> str:
    first, *others = (graph.columns(rows, column, column + 1) for column in columns)
    return graph.add("Max", first, *others) if others else first


def _cell_points(graph: Graph, head_map: str, stride: int, shift_cells: float) -> str:
    """(cells, 2): x and y of each cell in pixels, row by row, for whatever size the map has."""
    shape = graph.add("Shape", head_map)
    height, width = (graph.add("Gather", shape, graph.integers(axis)) for axis in (2, 3))
    cells = graph.add("Range", graph.integers(0), graph.add("Mul", height, width), graph.integers(1))
    cells = graph.reshaped(cells, -1, 1)
    row = graph.add("Div", cells, width)
    column = graph.add("Sub", cells, graph.add("Mul", row, width))
    points = graph.as_float(graph.add("Concat", column, row, axis=1))
    return graph.add("Mul", graph.add("Add", points, graph.floats(shift_cells)), graph.floats(stride))
