"""A network in half precision and in TensorRT's form of 8 bits. Boxes are still decoded in full precision."""

import numpy as np
import onnx
from onnx import TensorProto

from harmonizer_training.export.calibration import (
    Pictures,
    body_convolutions,
    is_worth_8_bits,
    kernel_and_bias,
    observe,
    rounded_kernel,
)
from harmonizer_training.export.graph import Graph, at_least_opset, attributes_of

# The first in which quantizing takes half precision.
HALF_QUANTIZING_OPSET = 19
LARGEST = 127


def in_half_precision(model: onnx.ModelProto) -> onnx.ModelProto:
    graph = Graph(model)
    head = graph.head()
    body = list(graph.upstream(node.output[0] for node in head))
    # A resize takes its factors in single precision, whatever it resizes.
    pixel_inputs = {
        id(node): node.input[:1] if node.op_type == "Resize" else list(node.input) for node in body
    }
    halves = {
        name: graph.constant(values.astype(np.float16))
        for name in {name for names in pixel_inputs.values() for name in names}
        if (values := graph.float_weights(name)) is not None
    }
    for node in body:
        for position, name in enumerate(pixel_inputs[id(node)]):
            node.input[position] = halves.get(name, name)
        if (
            node.op_type == "Cast"
            and attributes_of(node)["to"] == TensorProto.FLOAT
            and not graph.weights(node.input[0])
        ):
            next(attribute for attribute in node.attribute if attribute.name == "to").i = TensorProto.FLOAT16
    readers = list(graph.proto.node)
    widened = {node.output[0]: graph.as_float(node.output[0]) for node in head}
    for node in readers:
        node.input[:] = [widened.get(name, name) for name in node.input]
    return graph.ending_in(list(graph.proto.output))


def in_tensorrt_int8(model: onnx.ModelProto, pictures: Pictures) -> onnx.ModelProto:
    """TensorRT takes only symmetric steps, set before each convolution, with the bias left unrounded."""
    graph = Graph(at_least_opset(model, HALF_QUANTIZING_OPSET))
    convolutions = body_convolutions(graph)
    channels = observe(graph, (node.input[0] for node in convolutions), pictures)

    def through_8_bits(value: str, steps: object, **axis: int) -> str:
        grid = graph.floats(np.asarray(steps)), graph.constant(np.zeros(np.shape(np.asarray(steps)), np.int8))
        return graph.add("DequantizeLinear", graph.add("QuantizeLinear", value, *grid, **axis), *grid, **axis)

    rounded_values: dict[str, str] = {}
    for node in convolutions:
        value, seen = node.input[0], channels[node.input[0]]
        if is_worth_8_bits(node, seen):
            if value not in rounded_values:
                extent = np.quantile(np.maximum(seen.high, -seen.low), 0.95)
                rounded_values[value] = through_8_bits(value, max(float(extent) / LARGEST, 1e-4))
            whole, steps, bias = rounded_kernel(*kernel_and_bias(graph, node), seen.mean, LARGEST)
            kernel = through_8_bits(graph.floats(whole * steps[:, None, None, None]), steps, axis=0)
            node.input[:] = [rounded_values[value], kernel, graph.floats(bias)]
    return in_half_precision(graph.ending_in(list(graph.proto.output)))
