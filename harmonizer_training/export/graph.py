"""Adds nodes to an ONNX model and trims what is left unused."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper, version_converter

from sweep_core.errors import SkysweepError

# The operators added here have had the same form since this version.
OLDEST_OPSET = 11


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def at_least_opset(model: onnx.ModelProto, version: int) -> onnx.ModelProto:
    if next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")) >= version:
        return model
    try:
        converted = version_converter.convert_version(model, version)
    except (RuntimeError, version_converter.ConvertError) as error:
        raise SkysweepError(f"the network cannot be brought to ONNX opset {version}: {error}") from error
    converted.ir_version = max(converted.ir_version, helper.find_min_ir_version_for(converted.opset_import))
    return converted


class Graph:
    """A model being edited. Values are known by their names."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = onnx.ModelProto()
        self.model.CopyFrom(model)
        self.proto = self.model.graph
        self._taken = {name for node in self.proto.node for name in (node.name, *node.input, *node.output)}
        self._numbers = itertools.count()

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        result = self._fresh_name(operator)
        self.proto.node.append(helper.make_node(operator, inputs, [result], result, **attributes))
        return result

    def floats(self, values: ArrayLike) -> str:
        return self.constant(np.asarray(values, np.float32))

    def integers(self, values: ArrayLike) -> str:
        return self.constant(np.asarray(values, np.int64))

    def columns(self, value: str, start: int, end: int) -> str:
        return self.add("Slice", value, self.integers([start]), self.integers([end]), self.integers([-1]))

    def reshaped(self, value: str, *shape: int) -> str:
        return self.add("Reshape", value, self.integers(shape))

    def as_float(self, value: str) -> str:
        return self.add("Cast", value, to=onnx.TensorProto.FLOAT)

    def weights(self, name: str) -> onnx.TensorProto | None:
        return next((tensor for tensor in self.proto.initializer if tensor.name == name), None)

    def float_weights(self, name: str) -> NDArray[np.float32] | None:
        """A constant that the graph uses in single precision, however it is stored."""
        source = next((node for node in self.proto.node if name in node.output), None)
        tensor = self.weights(name)
        if source is not None and source.op_type == "Constant":
            tensor = attributes_of(source).get("value")
        elif source is not None and source.op_type == "Identity":
            return self.float_weights(source.input[0])
        elif source is not None and source.op_type == "Cast":
            stored, widened = (
                self.weights(source.input[0]),
                attributes_of(source)["to"] == onnx.TensorProto.FLOAT,
            )
            return numpy_helper.to_array(stored).astype(np.float32) if stored and widened else None
        return (
            numpy_helper.to_array(tensor) if tensor and tensor.data_type == onnx.TensorProto.FLOAT else None
        )

    def upstream(
        self, values: Iterable[str], stop: Callable[[onnx.NodeProto], bool] = lambda node: False
    ) -> Iterator[onnx.NodeProto]:
        """The nodes that these values depend on, each after its own inputs, going no further than `stop`."""
        producers = {output: node for node in self.proto.node for output in node.output}
        seen: set[int] = set()
        pending = [(value, False) for value in reversed(list(values))]
        while pending:
            value, inputs_done = pending.pop()
            node = producers.get(value)
            if node is not None and inputs_done:
                yield node
            elif node is not None and id(node) not in seen:
                seen.add(id(node))
                pending.append((value, True))
                pending.extend((source, False) for source in ([] if stop(node) else reversed(node.input)))

    def head(self) -> list[onnx.NodeProto]:
        """The last convolutions before the outputs."""
        reached = self.upstream(
            (output.name for output in self.proto.output), lambda node: node.op_type == "Conv"
        )
        return [node for node in reached if node.op_type == "Conv"]

    def ending_in(self, outputs: list[onnx.ValueInfoProto]) -> onnx.ModelProto:
        """A model with only these outputs and what they need, and no memory of earlier shapes."""
        nodes = list(self.upstream(output.name for output in outputs))
        used = {name for node in nodes for name in node.input}
        tensors = [tensor for tensor in self.proto.initializer if tensor.name in used]
        inputs = [value for value in self.proto.input if self.weights(value.name) is None]
        return helper.make_model(
            helper.make_graph(nodes, "detector", inputs, outputs, tensors),
            opset_imports=self.model.opset_import,
            ir_version=max(self.model.ir_version, 7),
            producer_name="skysweep",
        )

    def constant(self, values: np.ndarray[Any, Any]) -> str:
        name = self._fresh_name("constant")
        self.proto.initializer.append(numpy_helper.from_array(values, name))
        return name

    def _fresh_name(self, kind: str) -> str:
        names = (f"skysweep/{kind}_{number}" for number in self._numbers)
        return next(name for name in names if name not in self._taken)
