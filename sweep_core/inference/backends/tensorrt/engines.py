"""Builds engines, on the device that runs them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweep_core.inference.backends.tensorrt.cuda import GpuError
from sweep_core.inference.bundle import INPUT_NAME, NetworkInput

TILE_PX = 1024
BATCH = 4
# The tiles of a 1080p frame, which the kernels are chosen for.
USUAL_SHAPE = (BATCH, 608, 1024, 3)

Shape = tuple[int, int, int, int]


@dataclass(frozen=True)
class Shapes:
    least: Shape
    usual: Shape
    most: Shape

    @classmethod
    def of(cls, network: NetworkInput) -> "Shapes":
        if network.fixed_size:
            only = (1, network.fixed_size[1], network.fixed_size[0], 3)
            return cls(only, only, only)
        batch, height, width, channels = USUAL_SHAPE
        usual = batch, height + -height % network.stride, width, channels
        return cls((1, network.stride, network.stride, 3), usual, (BATCH, TILE_PX, TILE_PX, 3))


def build_engine(
    trt: Any, logger: Any, network_file: Path, shapes: Shapes, configure: Callable[[Any], None]
) -> bytes:
    """The network's own types set the precision, which is the one way that TensorRT 10 and 11 share."""
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(network_file.read_bytes()):
        errors = "; ".join(parser.get_error(index).desc() for index in range(parser.num_errors))
        raise GpuError(f"TensorRT cannot read {network_file}: {' '.join(errors.split())}")
    config = builder.create_builder_config()
    profile = builder.create_optimization_profile()
    try:
        profile.set_shape(INPUT_NAME, shapes.least, shapes.usual, shapes.most)
    except ValueError as error:
        raise GpuError(f"TensorRT refuses tiles of {shapes}: {error}") from error
    if config.add_optimization_profile(profile) < 0:
        raise GpuError(f"TensorRT refuses tiles of {shapes}")
    configure(config)
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise GpuError(f"TensorRT could not build an engine from {network_file}")
    return bytes(engine)
