"""Small things, modelled from rounded rods and flat shards at a finer scale than the canvas."""

import math

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from skysweep.simulator.scenery import noise
from skysweep.simulator.scenery.canvas import PIXELS_PER_M, Canvas, Colour, Mask, Point
from skysweep.simulator.scenery.rubble import DUST

REACH_M = 1.6
_FINENESS = 2
_PIXELS_PER_M = PIXELS_PER_M * _FINENESS
_SIDE_PX = round(2 * REACH_M * _PIXELS_PER_M)


class Sprite:
    """Points are x, y and height in metres from the middle, before the sprite's random turn."""

    def __init__(self, rng: Generator) -> None:
        angle_rad = rng.uniform(0, 2 * math.pi)
        self._turn = np.array(
            [[math.cos(angle_rad), math.sin(angle_rad)], [-math.sin(angle_rad), math.cos(angle_rad)]]
        )
        self._colour = np.zeros((_SIDE_PX, _SIDE_PX, 3), np.float32)
        self._height_m = np.zeros((_SIDE_PX, _SIDE_PX), np.float32)
        self._creases = noise.fractal(rng, self._height_m.shape, 10, 0.6)
        self._subject: Mask = np.zeros((_SIDE_PX, _SIDE_PX), np.bool_)

    def rod(
        self, start: ArrayLike, end: ArrayLike, radii_m: Point, colour: Colour, creased: float = 1.0
    ) -> None:
        """A tapering rod with round ends; a ball where they coincide."""
        ends_m = np.array([start, end], float)
        ends = self._to_pixels(ends_m[:, :2])
        reach = max(radii_m) * _PIXELS_PER_M * 1.2 + 1
        left, top = np.maximum(ends.min(0) - reach, 0).astype(int)
        right, bottom = np.clip(ends.max(0) + reach, 0, _SIDE_PX).astype(int)
        window = np.s_[top:bottom, left:right]
        x, y = np.arange(left, right) - ends[0, 0], np.arange(top, bottom)[:, None] - ends[0, 1]
        run = ends[1] - ends[0]
        along = np.clip((x * run[0] + y * run[1]) / max(run @ run, 1e-6), 0, 1)
        creases = self._creases[window] * creased
        radius_m = (radii_m[0] + along * (radii_m[1] - radii_m[0])) * (1 + 0.04 * creases)
        inside = 1 - ((x - along * run[0]) ** 2 + (y - along * run[1]) ** 2) / (radius_m * _PIXELS_PER_M) ** 2
        bulge = np.sqrt(np.maximum(inside, 0))
        height_m = ends_m[0, 2] + along * (ends_m[1, 2] - ends_m[0, 2]) + radius_m * (0.4 + 0.8 * bulge)
        mask = (inside > 0) & (height_m > self._height_m[window])
        self._colour[window][mask] = (0.82 + 0.26 * bulge + 0.06 * creases)[mask][:, None] * colour
        self._height_m[window][mask] = height_m[mask]
        self._subject[window] |= mask

    def shard(self, corners_m: ArrayLike, height_m: float, colour: Colour, creased: float = 0.3) -> None:
        """A flat piece that hides whatever is under it."""
        mask = self._filled(corners_m)
        self._colour[mask] = (1 + 0.1 * creased * self._creases[mask])[:, None] * colour
        self._height_m[mask] = height_m + 0.02 * creased * self._creases[mask].clip(-1, 2)
        self._subject &= ~mask

    def hidden_by(self, corners_m: ArrayLike) -> int:
        """How many of `visible_points_m` a shard would hide."""
        return int(np.count_nonzero(self._filled(corners_m) & self._subject))

    def visible_points_m(self) -> NDArray[np.float64]:
        """x and y of each fine pixel where a rod still shows."""
        return np.asarray(self._visible_offsets_m() @ self._turn.T)

    def outline(self, centre: Point) -> NDArray[np.float64]:
        """The convex hull of the rods that still show, on a canvas where the sprite is at `centre`."""
        hull = cv2.convexHull(self._visible_offsets_m().astype(np.float32))
        return np.asarray(hull.reshape(-1, 2) + centre, np.float64)

    def dust(self, share: float) -> None:
        amount = np.clip(share * (1 + 0.35 * self._creases), 0, 1) * (self._height_m > 0)
        self._colour += amount[..., None] * (np.array(DUST, np.float32) - self._colour)

    def place(self, canvas: Canvas, centre: Point) -> None:
        """Rests it on the surface, which must reach REACH_M on all sides."""
        window = canvas.window(centre, REACH_M)
        size = (_SIDE_PX // _FINENESS,) * 2
        opacity, colour, height_m = (
            cv2.resize(layer, size, interpolation=cv2.INTER_AREA)
            for layer in ((self._height_m > 0).astype(np.float32), self._colour, self._height_m)
        )
        canvas.colour[window] = np.clip(canvas.colour[window] * (1 - opacity[..., None]) + colour, 0, 255)
        surface_m = canvas.height_m[window]
        bed_m = cv2.blur(cv2.dilate(surface_m, np.ones((5, 5), np.uint8)), (19, 19))
        surface_m += opacity * (bed_m - surface_m) + height_m

    def _to_pixels(self, points_m: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(np.asarray(points_m) @ self._turn * _PIXELS_PER_M + _SIDE_PX / 2)

    def _visible_offsets_m(self) -> NDArray[np.float64]:
        return np.asarray((np.argwhere(self._subject)[:, ::-1] - _SIDE_PX / 2) / _PIXELS_PER_M)

    def _filled(self, corners_m: ArrayLike) -> Mask:
        mask = np.zeros((_SIDE_PX, _SIDE_PX), np.uint8)
        cv2.fillPoly(mask, [np.round(self._to_pixels(corners_m)).astype(np.int32)], 1)
        return mask.view(np.bool_)


def ragged_outline(rng: Generator, centre: ArrayLike, size_m: Point, corners: int) -> NDArray[np.float64]:
    angles_rad = (np.arange(corners) + rng.uniform(-0.35, 0.35, corners)) * 2 * math.pi / corners
    points = (size_m[0] * np.cos(angles_rad) + 1j * size_m[1] * np.sin(angles_rad)) / 2
    points *= rng.uniform(0.8, 1.15, corners) * np.exp(2j * math.pi * rng.random())
    return np.asarray(np.column_stack([points.real, points.imag]) + np.asarray(centre))
