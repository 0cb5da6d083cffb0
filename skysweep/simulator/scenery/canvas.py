"""The surface that scenery is painted on. x runs east and y south, in metres from its corner."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from skysweep.simulator.scenery.noise import Field
from sweep_core.records.frame import Image

PIXELS_PER_M = 25
COVER_CELLS_PER_M = 2

Colour = tuple[float, float, float]
"""Blue, green, red."""
Point = tuple[float, float]
Mask = NDArray[np.bool_]
Window = tuple[slice, slice]


def palette(codes: str) -> tuple[Colour, ...]:
    """Colours from RRGGBB codes."""
    return tuple((int(code[4:], 16), int(code[2:4], 16), int(code[:2], 16)) for code in codes.split())


def pick(rng: Generator, colours: Sequence[Colour]) -> Colour:
    """One of the colours, a little lighter or darker and off its hue."""
    varied = np.array(colours[int(rng.integers(len(colours)))]) * rng.uniform(0.88, 1.08) + rng.normal(
        0, 1.5, 3
    )
    blue, green, red = np.clip(varied, 0, 255).tolist()
    return blue, green, red


def moved(point: Point, angle_rad: float, ahead_m: float, aside_m: float = 0) -> Point:
    cos, sin = math.cos(angle_rad), math.sin(angle_rad)
    return point[0] + ahead_m * cos - aside_m * sin, point[1] + ahead_m * sin + aside_m * cos


class Cover(IntEnum):
    """What stands on the ground, for deciding what else may."""

    OPEN = 0
    ROAD = 1
    RUBBLE = 2
    TAKEN = 3


@dataclass(frozen=True)
class Patch:
    """Part of a canvas, with each pixel's metres `ahead` of and `aside` from an object's centre."""

    window: Window
    colour: Image
    height_m: Field
    ahead: Field
    aside: Field

    def box(self, length_m: float, width_m: float, ahead_m: float = 0, aside_m: float = 0) -> Mask:
        along: Mask = np.abs(self.ahead - ahead_m) < length_m / 2
        across: Mask = np.abs(self.aside - aside_m) < width_m / 2
        return along & across

    def paint(
        self, mask: Mask, colour: Colour | Image, height_m: Field | float, shade: Field | float = 1.0
    ) -> None:
        """Paints where the new surface is not below the old."""
        if not mask.size:
            return
        mask = mask & (height_m >= self.height_m)
        shades = cv2.merge([np.full(mask.shape, shade, np.float32)] * 3)
        shaded = cv2.convertScaleAbs(shades * np.asarray(colour, np.float32))
        self.colour[:] = cv2.copyTo(shaded, mask.view(np.uint8), self.colour.copy())
        np.copyto(self.height_m, height_m, where=mask)


@dataclass(frozen=True)
class Canvas:
    colour: Image
    height_m: Field
    """Above the terrain."""
    cover: NDArray[np.uint8]

    @staticmethod
    def blank(width_m: int, depth_m: int) -> "Canvas":
        shape = (depth_m * PIXELS_PER_M, width_m * PIXELS_PER_M)
        cover = np.zeros((depth_m * COVER_CELLS_PER_M, width_m * COVER_CELLS_PER_M), np.uint8)
        return Canvas(np.empty((*shape, 3), np.uint8), np.empty(shape, np.float32), cover)

    @property
    def size_m(self) -> Point:
        return self.colour.shape[1] / PIXELS_PER_M, self.colour.shape[0] / PIXELS_PER_M

    def window(self, centre: Point, reach_m: float) -> Window:
        """The square around a point, cut to the canvas."""
        reach = round(reach_m * PIXELS_PER_M)
        column, row = (round(metres * PIXELS_PER_M) for metres in centre)
        rows, columns = self.height_m.shape
        return (
            slice(min(max(row - reach, 0), rows), min(max(row + reach, 0), rows)),
            slice(min(max(column - reach, 0), columns), min(max(column + reach, 0), columns)),
        )

    def patch(self, centre: Point, reach_m: float, angle_rad: float = 0) -> Patch:
        rows, columns = window = self.window(centre, reach_m)
        x = np.arange(columns.start, columns.stop, dtype=np.float32) / PIXELS_PER_M - float(centre[0])
        y = np.arange(rows.start, rows.stop, dtype=np.float32)[:, None] / PIXELS_PER_M - float(centre[1])
        cos, sin = math.cos(angle_rad), math.sin(angle_rad)
        return Patch(window, self.colour[window], self.height_m[window], x * cos + y * sin, y * cos - x * sin)

    def line(self, points: Sequence[Point], width_m: float, colour: Colour) -> None:
        pixels = np.round(np.array(points) * PIXELS_PER_M).astype(np.int32)
        cv2.polylines(
            self.colour, [pixels], False, colour, max(round(width_m * PIXELS_PER_M), 1), cv2.LINE_AA
        )

    def claim(self, centre: Point, radius_m: float, cover: Cover) -> None:
        cell = (round(centre[0] * COVER_CELLS_PER_M), round(centre[1] * COVER_CELLS_PER_M))
        cv2.circle(self.cover, cell, round(radius_m * COVER_CELLS_PER_M), int(cover), -1)

    def is_within(self, centre: Point, reach_m: float, *covers: Cover) -> bool:
        """Whether the square around a point is on the canvas and holds only these covers."""
        left, top = (int((metres - reach_m) * COVER_CELLS_PER_M) for metres in centre)
        side = math.ceil(2 * reach_m * COVER_CELLS_PER_M) + 1
        cells = self.cover[max(top, 0) : top + side, max(left, 0) : left + side]
        return cells.size == side * side and set(cells.tobytes()) <= set(covers)
