"""A network in the form of 8 bits that OpenVINO runs best on x86 processors."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from harmonizer_training.export.calibration import (
    Floats,
    Pictures,
    answers,
    body_convolutions,
    is_worth_8_bits,
    kernel_and_bias,
    observe,
    rounded_kernel,
)
from harmonizer_training.export.graph import Graph, at_least_opset, attributes_of
from harmonizer_training.export.probe_pictures import probe_picture
from sweep_core.errors import SkysweepError
from sweep_core.inference.bundle import Bundle, variant_file

PER_CHANNEL_OPSET = 13
PICTURE_PX = 320
CALIBRATION_SEEDS = range(12)
CHECK_SEEDS = range(100, 108)
# A rougher copy of the COCO YOLOv5n, which drifted by 0.4, lost a point of AP50 on real people.
MAX_DRIFT = 0.33
# Real people excite channels that generated pictures leave quiet, so ranges are widened and evened out.
RANGE_MARGIN = 1.4
LEAST_RANGE_SHARE = 0.8
# Leaves room for the small negative values of SiLU and of sums of it. Anything lower stays in float.
ZERO_POINT = 12
LOWEST_VALUE = -1.5
# Seven bits: without VNNI a processor adds pairs of products in 16 bits, which eight would overflow.
LARGEST_WEIGHT = 63


def in_cpu_int8(model: onnx.ModelProto, pictures: Pictures) -> onnx.ModelProto:
    return _Quantizer(at_least_opset(model, PER_CHANNEL_OPSET), pictures).run()


def add_int8(bundle: Bundle) -> Bundle:
    """Needs no data: generated pictures calibrate the copy, and others decide whether it is kept."""
    model = onnx.load(bundle.network_path)
    width, height = bundle.manifest.input.fixed_size or (PICTURE_PX, PICTURE_PX)
    try:
        quantized = in_cpu_int8(model, [probe_picture(width, height, seed) for seed in CALIBRATION_SEEDS])
    except SkysweepError:
        return bundle
    if not drift(model, quantized, [probe_picture(width, height, seed) for seed in CHECK_SEEDS]) <= MAX_DRIFT:
        return bundle
    (bundle.folder / variant_file("int8-cpu")).write_bytes(quantized.SerializeToString())
    return Bundle.seal(bundle.folder, bundle.manifest)


def drift(original: onnx.ModelProto, variant: onnx.ModelProto, pictures: Pictures) -> float:
    """The root mean square change in the logarithm of the candidates' scores."""
    before, after = (
        np.array([boxes[..., 4] for (boxes,) in answers(model, pictures)]) for model in (original, variant)
    )
    return float(np.sqrt(np.mean(np.log((after + 1e-9) / (before + 1e-9)) ** 2)))


class _Quantizer:
    def __init__(self, model: onnx.ModelProto, pictures: Pictures) -> None:
        self._graph = graph = Graph(model)
        self._producers = {output: node for node in graph.proto.node for output in node.output}
        self._convolutions = body_convolutions(graph)
        values = [node.input[0] for node in self._convolutions]
        for value in values:
            values += _moved_values(self._producers[value])
        self._channels = observe(graph, values, pictures)
        self._integer_values: dict[str, tuple[str, Floats]] = {}

    def run(self) -> onnx.ModelProto:
        for node in self._convolutions:
            seen = self._channels[node.input[0]]
            if is_worth_8_bits(node, seen) and seen.low.min() >= LOWEST_VALUE:
                self._quantize(node, seen.mean)
        if not self._integer_values:
            raise SkysweepError("none of its layers suits 8 bits")
        return self._graph.ending_in(list(self._graph.proto.output))

    def _quantize(self, convolution: onnx.NodeProto, input_mean: Floats) -> None:
        graph = self._graph
        value, steps = self._integer_value(convolution.input[0])
        kernel, bias = kernel_and_bias(graph, convolution)
        # Each input channel has its own step, which the kernel absorbs.
        whole, scales, bias = rounded_kernel(
            kernel * steps[:, None, None], bias, input_mean / steps, LARGEST_WEIGHT
        )
        stored: tuple[NDArray[Any], ...] = whole.astype(np.int8), scales, np.zeros(len(kernel), np.int8)
        restored = graph.add("DequantizeLinear", *map(graph.constant, stored), axis=0)
        convolution.input[:] = [value, restored, graph.floats(bias)]

    def _integer_value(self, value: str) -> tuple[str, Floats]:
        """The value in whole steps, and each channel's step."""
        if value not in self._integer_values:
            graph, node = self._graph, self._producers[value]
            if parts := [self._integer_value(part) for part in _moved_values(node)]:
                # Rounding at the source lets the runtime fuse it there, and move bytes instead of floats.
                inputs = [name for name, _ in parts] + node.input[len(parts) :]
                result = graph.add(node.op_type, *inputs, **attributes_of(node))
                steps = np.concatenate([part_steps for _, part_steps in parts])
            else:
                seen = self._channels[value]
                high = RANGE_MARGIN * np.maximum(seen.high, LEAST_RANGE_SHARE * np.quantile(seen.high, 0.9))
                steps = (
                    np.maximum(high / (255 - ZERO_POINT), -seen.low / ZERO_POINT)
                    .clip(1e-6)
                    .astype(np.float32)
                )
                grid = graph.floats(1), graph.constant(np.array(ZERO_POINT, np.uint8))
                counted = graph.add("Mul", value, graph.floats(1 / steps[None, :, None, None]))
                result = graph.add("DequantizeLinear", graph.add("QuantizeLinear", counted, *grid), *grid)
            self._integer_values[value] = result, steps
        return self._integer_values[value]


def _moved_values(node: onnx.NodeProto) -> list[str]:
    """The inputs whose numbers a node only rearranges, channel by channel."""
    attributes = attributes_of(node)
    if node.op_type == "Concat" and attributes["axis"] == 1:
        return list(node.input)
    nearest = node.op_type == "Resize" and attributes.get("mode", b"nearest") == b"nearest"
    return [node.input[0]] if nearest or node.op_type == "MaxPool" else []
