"""A trained network as a bundle."""

import copy
import io
import warnings
from functools import partial
from pathlib import Path

import onnx
import torch

from harmonizer_training.export.ends import anchored_boxes, finished
from harmonizer_training.export.graph import Graph
from harmonizer_training.export.storage import halved, write_bundle
from harmonizer_training.network import Network, save_weights
from sweep_core.inference.bundle import Bundle, Manifest

OPSET = 17


def export_bundle(network: Network, folder: Path, manifest: Manifest, *, compact: bool = False) -> Bundle:
    """`compact` stores the ONNX weights in half precision."""
    model = to_onnx(network)
    return write_bundle(halved(model) if compact else model, folder, manifest, partial(save_weights, network))


def to_onnx(network: Network) -> onnx.ModelProto:
    """The network with a bundle's ends. Each of its classes counts as a person."""
    head = network.head
    graph = Graph(traced(network, [f"level_{stride}" for stride in head.strides]))
    levels = [
        anchored_boxes(graph, f"level_{stride}", (anchors * stride).tolist(), stride, head.classes)
        for stride, anchors in zip(head.strides, head.anchors, strict=True)
    ]
    return finished(graph, levels)


def traced(network: torch.nn.Module, output_names: list[str]) -> onnx.ModelProto:
    """Tracing in eval mode folds each BatchNorm into its convolution."""
    encoded = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but its successor takes many times as long.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            copy.deepcopy(network).cpu().float().eval(),
            (torch.zeros(1, 3, 64, 96),),
            encoded,  # type: ignore[arg-type]
            input_names=["rgb"],
            output_names=output_names,
            dynamic_axes={"rgb": {0: "batch", 2: "height", 3: "width"}},
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(encoded.getvalue())
