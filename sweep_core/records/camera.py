"""A lens and sensor, fitted to the pixels of one image size."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from sweep_core.records.base import Record

Spectrum = Literal["colour", "thermal"]
Pixels = Annotated[int, Field(gt=0, le=2**16)]


class Camera(Record):
    """OpenCV's model: pixel 0,0 is the centre of the top-left pixel of the upright image."""

    width: Pixels
    height: Pixels
    fx: PositiveFloat
    fy: PositiveFloat
    cx: float
    cy: float
    distortion: tuple[float, float, float, float, float] = (0, 0, 0, 0, 0)
    """k1, k2, p1, p2, k3."""
    focal_sigma_ratio: float = 0.01
