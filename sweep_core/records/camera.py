"""A lens and sensor, fitted to the pixels of one image size."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from sweep_core.records.base import Record

Spectrum = Literal["colour", "thermal"]


class Camera(Record):
    """OpenCV's model: pixel 0,0 is the centre of the top-left pixel of the upright image."""

    width: PositiveInt
    height: PositiveInt
    fx: PositiveFloat
    fy: PositiveFloat
    cx: float
    cy: float
    distortion: tuple[float, float, float, float, float] = (0, 0, 0, 0, 0)
    """k1, k2, p1, p2, k3."""
    focal_sigma_ratio: float = 0.01
