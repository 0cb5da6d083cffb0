"""An 8-bit copy of a bundle's network for x86 processors, made without any of the user's data.

Generated pictures give each channel's range and mean. The copy is kept only if, on other pictures, its
scores stay close to the original's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from harmonizer_training.export.graph import Graph, attributes_of
from harmonizer_training.export.probe_pictures import probe_picture
from sweep_core.inference.backends.onnxruntime import open_session
from sweep_core.inference.bundle import INPUT_NAME, INT8_FILE, Bundle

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
# The first, narrow layers lose the most in 8 bits and gain the least.
FINEST_STRIDE = 8
WIDE_CHANNELS = 64

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class _Channels:
    """What each channel of one value held over the calibration pictures."""

    low: Floats
    high: Floats
    mean: Floats
    stride: float


def add_int8(bundle: Bundle) -> Bundle:
    """The bundle with an 8-bit network beside its own, or unchanged where that would not be faithful."""
    model = onnx.load(bundle.network_path)
    if next(entry.version for entry in model.opset_import if not entry.domain) < PER_CHANNEL_OPSET:
        return bundle
    width, height = bundle.manifest.input.fixed_size or (PICTURE_PX, PICTURE_PX)
    quantized = _Quantizer(model, [probe_picture(width, height, seed) for seed in CALIBRATION_SEEDS]).run()
    checks = [probe_picture(width, height, seed) for seed in CHECK_SEEDS]
    if quantized is None or not drift(model, quantized, checks) <= MAX_DRIFT:
        return bundle
    (bundle.folder / INT8_FILE).write_bytes(quantized.SerializeToString())
    return Bundle.seal(bundle.folder, bundle.manifest)


def drift(
    original: onnx.ModelProto, variant: onnx.ModelProto, pictures: Sequence[NDArray[np.uint8]]
) -> float:
    """The root mean square change in the logarithm of the candidates' scores."""
    before, after = (
        np.array([boxes[..., 4] for (boxes,) in _answers(model, pictures)]) for model in (original, variant)
    )
    return float(np.sqrt(np.mean(np.log((after + 1e-9) / (before + 1e-9)) ** 2)))


class _Quantizer:
    def __init__(self, model: onnx.ModelProto, pictures: Sequence[NDArray[np.uint8]]) -> None:
        self._graph = graph = Graph(model)
        self._producers = {output: node for node in graph.proto.node for output in node.output}
        outputs = [output.name for output in graph.proto.output]
        head = {node.output[0] for node in graph.upstream(outputs, lambda node: node.op_type == "Conv")}
        self._convolutions = [
            node
            for node in graph.proto.node
            if node.op_type == "Conv"
            and node.output[0] not in head
            and attributes_of(node).get("group", 1) == 1
            and all(graph.float_weights(name) is not None for name in node.input[1:])
        ]
        self._channels = self._measure(pictures) if self._convolutions else {}
        self._integer_values: dict[str, tuple[str, Floats]] = {}

    def run(self) -> onnx.ModelProto | None:
        chosen = [node for node in self._convolutions if self._gains(node)]
        for node in chosen:
            self._quantize(node)
        return self._graph.ending_in(list(self._graph.proto.output)) if chosen else None

    def _gains(self, convolution: onnx.NodeProto) -> bool:
        seen = self._channels[convolution.input[0]]
        stride = seen.stride * attributes_of(convolution).get("strides", [1])[0]
        return seen.low.min() >= LOWEST_VALUE and (stride >= FINEST_STRIDE or len(seen.low) >= WIDE_CHANNELS)

    def _quantize(self, convolution: onnx.NodeProto) -> None:
        graph, mean = self._graph, self._channels[convolution.input[0]].mean
        value, steps = self._integer_value(convolution.input[0])
        kernel, *bias = (np.asarray(graph.float_weights(name)) for name in convolution.input[1:])
        # Each input channel has its own step, which the kernel absorbs.
        kernel = kernel * steps[:, None, None]
        scales = np.abs(kernel).max(axis=(1, 2, 3), keepdims=True) / LARGEST_WEIGHT + 1e-12
        rounded = np.round(kernel / scales)
        # Rounding shifts each output by a constant on average, which the bias takes back.
        shift = (kernel - rounded * scales).sum(axis=(2, 3)) @ (mean / steps)
        stored = (rounded.astype(np.int8), scales.ravel().astype(np.float32), np.zeros(len(kernel), np.int8))
        restored = graph.add("DequantizeLinear", *map(graph.constant, stored), axis=0)
        convolution.input[:] = [value, restored, graph.floats(shift + sum(bias))]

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

    def _measure(self, pictures: Sequence[NDArray[np.uint8]]) -> dict[str, _Channels]:
        names = [node.input[0] for node in self._convolutions]
        for name in names:
            names += _moved_values(self._producers[name])
        names = sorted(set(names))
        probe = self._graph.ending_in([helper.make_empty_tensor_value_info(name) for name in names])
        extremes, strides = [], []
        for values in _answers(probe, pictures):
            flat = [value.reshape(value.shape[1], -1) for value in values]
            extremes.append([(rows.min(axis=1), rows.max(axis=1), rows.mean(axis=1)) for rows in flat])
            strides = [pictures[0].shape[2] / value.shape[3] for value in values]
        by_value = (np.array(each_picture).swapaxes(0, 1) for each_picture in zip(*extremes, strict=True))
        return {
            name: _Channels(low.min(axis=0), high.max(axis=0), mean.mean(axis=0), stride)
            for name, (low, high, mean), stride in zip(names, by_value, strides, strict=True)
        }


def _moved_values(node: onnx.NodeProto) -> list[str]:
    """The inputs whose numbers a node only rearranges, channel by channel."""
    attributes = attributes_of(node)
    if node.op_type == "Concat" and attributes["axis"] == 1:
        return list(node.input)
    nearest = node.op_type == "Resize" and attributes.get("mode", b"nearest") == b"nearest"
    return [node.input[0]] if nearest or node.op_type == "MaxPool" else []


def _answers(model: onnx.ModelProto, pictures: Sequence[NDArray[np.uint8]]) -> Iterator[list[Any]]:
    session = open_session(model.SerializeToString(), "the network")
    return (session.run(None, {INPUT_NAME: picture}) for picture in pictures)
