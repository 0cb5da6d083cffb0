"""Trees and bushes."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from skysweep.simulator.scenery import noise
from skysweep.simulator.scenery.canvas import PIXELS_PER_M, Canvas, Cover, palette, pick
from skysweep.simulator.scenery.noise import Field

_LEAVES = palette("4f6636 5a7038 475e38 6a7940 546b42")
_CROWN_PX = 200
_CROWN_SHAPES = 5
# Per hectare, least and greatest radius in metres, and height as a share of radius.
_KINDS = ((30, 2.0, 4.4, 1.5), (110, 0.4, 1.3, 0.9))


def paint_vegetation(canvas: Canvas, rng: Generator) -> None:
    crowns = [_crown(rng) for _ in range(_CROWN_SHAPES)]
    width_m, depth_m = canvas.size_m
    groves = noise.fractal(rng, (int(depth_m), int(width_m)), 40)
    for per_hectare, least_m, greatest_m, tallness in _KINDS:
        for _ in range(round(2.5 * per_hectare * width_m * depth_m / 10_000)):
            centre = (rng.uniform(0, width_m), rng.uniform(0, depth_m))
            radius_m = rng.uniform(least_m, greatest_m)
            in_grove = groves[int(centre[1]), int(centre[0])] > rng.normal(0.1, 0.6)
            if not (in_grove and canvas.is_within(centre, radius_m * 0.5, Cover.OPEN)):
                continue
            patch = canvas.patch(centre, radius_m, rng.uniform(0, 2 * math.pi))
            # Small plants use the middle of a crown, so that leaves keep their size.
            scale = min(_CROWN_PX / 2 / radius_m, 1.6 * PIXELS_PER_M)
            columns, rows = (axis * scale + _CROWN_PX / 2 for axis in (patch.ahead, patch.aside))
            dome, leaves = cv2.split(
                cv2.remap(crowns[rng.integers(_CROWN_SHAPES)], columns, rows, cv2.INTER_LINEAR)
            )
            rim = 1 - (patch.ahead**2 + patch.aside**2) / radius_m**2 + 0.2 * leaves - 0.25
            height_m = np.minimum(dome, np.sqrt(np.maximum(rim, 0))) * radius_m * tallness + 0.02 * leaves
            mask = (dome > 0.25 - 0.1 * leaves) & (rim > 0)
            patch.paint(mask, pick(rng, _LEAVES), height_m, np.clip(0.6 + 0.6 * dome + 0.17 * leaves, 0.3, 2))
            canvas.claim(centre, radius_m * 0.9, Cover.TAKEN)


def _crown(rng: Generator) -> Field:
    """Two channels: the height of a heap of boughs from 0 to 1, and leaf texture."""
    y, x = np.mgrid[-1 : 1 : _CROWN_PX * 1j, -1 : 1 : _CROWN_PX * 1j].astype(np.float32)
    dome = np.zeros_like(x)
    for _ in range(60):
        distance, angle_rad = 0.74 * math.sqrt(rng.random()), rng.uniform(0, 2 * math.pi)
        offset = (x - distance * math.cos(angle_rad)) ** 2 + (y - distance * math.sin(angle_rad)) ** 2
        inside = rng.uniform(0.12, 0.25) ** 2 - offset
        top = rng.uniform(0.7, 0.85) - 0.45 * distance**2 + 0.7 * np.sqrt(np.maximum(inside, 0))
        dome = np.maximum(dome, top * (inside > 0))
    return np.dstack([cv2.GaussianBlur(dome, (0, 0), 1.6), noise.fractal(rng, dome.shape, 9, 0.95)])
