"""Adds nodes to an ONNX model and trims what is left unused."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

# The operators added here have had the same form since this version.
OLDEST_OPSET = 11


class Graph:
    """A model being edited. Values are known by their names."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = onnx.ModelProto()
        self.model.CopyFrom(model)
        self.proto = self.model.graph
        self._added = 0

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
        self._added += 1
        return f"skysweep/{kind}_{self._added}"
