"""What the values inside a network hold when it looks at pictures, which is what 8 bits must span."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from harmonizer_training.export.graph import Graph, attributes_of
from sweep_core.inference.backends.onnxruntime import open_session
from sweep_core.inference.bundle import INPUT_NAME

# The first, narrow layers lose the most in 8 bits and gain the least.
FINEST_STRIDE = 8
WIDE_CHANNELS = 64

Floats = NDArray[np.float32]
Pictures = Sequence[NDArray[np.uint8]]
"""Batches of one, all of one size."""


@dataclass(frozen=True)
class Channels:
    """What each channel of one value held over the pictures."""

    low: Floats
    high: Floats
    mean: Floats
    stride: float


def body_convolutions(graph: Graph) -> list[onnx.NodeProto]:
    """Those that 8 bits suit: not the head's, whose outputs are the answer, and none that is grouped."""
    head = {node.output[0] for node in graph.head()}
    return [
        node
        for node in graph.proto.node
        if node.op_type == "Conv"
        and node.output[0] not in head
        and attributes_of(node).get("group", 1) == 1
        and all(graph.float_weights(name) is not None for name in node.input[1:])
    ]


def is_worth_8_bits(convolution: onnx.NodeProto, seen: Channels) -> bool:
    stride = seen.stride * attributes_of(convolution).get("strides", [1])[0]
    return bool(stride >= FINEST_STRIDE or len(seen.low) >= WIDE_CHANNELS)


def observe(graph: Graph, values: Iterable[str], pictures: Pictures) -> dict[str, Channels]:
    if not (names := sorted(set(values))):
        return {}
    probe = graph.ending_in([helper.make_empty_tensor_value_info(name) for name in names])
    extremes, strides = [], []
    for found in answers(probe, pictures):
        flat = [value.reshape(value.shape[1], -1) for value in found]
        extremes.append([(rows.min(axis=1), rows.max(axis=1), rows.mean(axis=1)) for rows in flat])
        strides = [pictures[0].shape[2] / value.shape[3] for value in found]
    by_value = (np.array(each_picture).swapaxes(0, 1) for each_picture in zip(*extremes, strict=True))
    return {
        name: Channels(low.min(axis=0), high.max(axis=0), mean.mean(axis=0), stride)
        for name, (low, high, mean), stride in zip(names, by_value, strides, strict=True)
    }


def rounded_kernel(
    kernel: Floats, bias: Floats, input_mean: Floats, largest: int
) -> tuple[Floats, Floats, Floats]:
    """The kernel in whole steps, each output channel's step, and the bias to go with them."""
    # Steps that half precision holds exactly, for a network that will store them so.
    steps = (np.abs(kernel).max(axis=(1, 2, 3), keepdims=True) / largest).clip(1e-6).astype(np.float16)
    whole = np.round(kernel / steps).clip(-largest, largest)
    # Rounding shifts each output by a constant on average, which the bias takes back.
    shift = (kernel - whole * steps).sum(axis=(2, 3)) @ input_mean
    return whole, steps.ravel().astype(np.float32), bias + shift


def kernel_and_bias(graph: Graph, convolution: onnx.NodeProto) -> tuple[Floats, Floats]:
    kernel, *bias = (np.asarray(graph.float_weights(name), np.float32) for name in convolution.input[1:])
    return kernel, bias[0] if bias else np.zeros(len(kernel), np.float32)


def answers(model: onnx.ModelProto, pictures: Pictures) -> Iterator[list[Any]]:
    session = open_session(model.SerializeToString(), "the network")
    return (session.run(None, {INPUT_NAME: picture}) for picture in pictures)
