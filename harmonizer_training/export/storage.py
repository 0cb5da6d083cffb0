"""Writes a finished ONNX model as a bundle."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from pydantic import ValidationError

from harmonizer_training.export.graph import Graph
from sweep_core.errors import InputError
from sweep_core.inference.bundle import (
    CANARY_FILES,
    HASHED_FILES,
    MANIFEST_FILE,
    NETWORK_FILE,
    VARIANT_FILES,
    WEIGHTS_FILE,
    Bundle,
    Manifest,
)


def holds_bundle(folder: Path) -> bool:
    """Whole or damaged. Many other programs also call a file manifest.json."""
    try:
        manifest = Manifest.model_validate_json((folder / MANIFEST_FILE).read_text("utf-8-sig", "replace"))
    except (OSError, ValidationError):
        return False
    return "sha256" in manifest.model_fields_set


def write_bundle(
    model: onnx.ModelProto,
    folder: Path,
    manifest: Manifest,
    write_weights: Callable[[Path], None] | None = None,
) -> Bundle:
    """Replaces an earlier bundle in the folder, but never a file of the same name that is somebody else's."""
    if folder.is_file():
        raise InputError(f"{folder} is a file; a bundle is a folder")
    if not holds_bundle(folder):
        for path in (folder / name for name in (MANIFEST_FILE, *HASHED_FILES)):
            if path.exists():
                raise InputError(f"{path} is not part of a bundle and would be lost; choose another folder")
        folder.mkdir(parents=True, exist_ok=True)
        # Sealed first as well, so that a kill leaves a folder that is known as a damaged bundle.
        Bundle.seal(folder, manifest)
    for name in (*VARIANT_FILES, *CANARY_FILES):
        (folder / name).unlink(missing_ok=True)
    (folder / NETWORK_FILE).write_bytes(model.SerializeToString())
    if write_weights:
        write_weights(folder / WEIGHTS_FILE)
    else:
        (folder / WEIGHTS_FILE).unlink(missing_ok=True)
    # Canaries vouch for one network only.
    return Bundle.seal(folder, manifest.model_copy(update={"canaries": ()}))


def halved(model: onnx.ModelProto) -> onnx.ModelProto:
    """Stores the convolutions' kernels in half precision. They are widened again as the network loads."""
    graph = Graph(model)
    for tensor in graph.proto.initializer:
        if tensor.data_type == TensorProto.FLOAT and len(tensor.dims) == 4:
            name, half_name = tensor.name, f"{tensor.name}/half"
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), half_name)
            )
            graph.proto.node.append(helper.make_node("Cast", [half_name], [name], to=TensorProto.FLOAT))
    return graph.ending_in(list(graph.proto.output))
