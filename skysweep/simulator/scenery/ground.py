"""Soil, grass and roads."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from skysweep.simulator.scenery import noise
from skysweep.simulator.scenery.canvas import (
    COVER_CELLS_PER_M,
    PIXELS_PER_M,
    Canvas,
    Cover,
    Point,
    moved,
    palette,
    pick,
)

ROAD_WIDTH_M = 6
_TILE_PX = 768
# From bare to lush.
_CLIMATES = (
    palette("7d6f5e 9a8b73 a89a7e 968c62 7c8049 63733c 506434 41552e"),
    palette("8a7862 a6937a b3a385 a89b70 948d5a 7f814c 6a7542 55643a"),
    palette("6a5b4c 83725d 928469 7f8152 66773f 546c37 465f31 38502b"),
)
_ASPHALT = palette("6b6b6c 747372 626365")
_PAVEMENT, _PAINT, _CRACK = palette("a39f96 cfcdc4 3b3936")


@dataclass(frozen=True)
class Road:
    centre: Point
    angle_rad: float
    length_m: float

    def at(self, along_m: float, aside_m: float = 0) -> Point:
        return moved(self.centre, self.angle_rad, along_m, aside_m)

    def stations(self, rng: Generator, nearest_m: float, farthest_m: float) -> list[float]:
        """Distances along the road at random spacing."""
        distances = np.cumsum(rng.uniform(nearest_m, farthest_m, int(self.length_m / nearest_m)))
        return [float(distance - self.length_m / 2) for distance in distances[distances < self.length_m]]


def paint_ground(canvas: Canvas, rng: Generator) -> None:
    climate = np.array(_CLIMATES[rng.integers(len(_CLIMATES))])
    stops = np.linspace(20, 235, len(climate))
    ramp = np.stack([np.interp(np.arange(256), stops, channel) for channel in climate.T], -1)
    colour_map = ramp.astype(np.uint8)[:, None]
    rows, columns = canvas.height_m.shape
    coarse = noise.fractal(rng, canvas.cover.shape, 45 * COVER_CELLS_PER_M, 0.68) * 40 + 140
    growth = cv2.resize(np.clip(coarse, 0, 255).astype(np.uint8), (columns, rows))
    tufts = np.clip(noise.seamless(rng, _TILE_PX, 0.95) * 24 + 128, 0, 255).astype(np.uint8)
    bumps_m = noise.seamless(rng, _TILE_PX, 0.7) * np.float32(0.011 / 128)
    for top in range(0, rows, _TILE_PX):
        for left in range(0, columns, _TILE_PX):
            window = np.s_[top : top + _TILE_PX, left : left + _TILE_PX]
            tile = np.s_[: rows - top, : columns - left]
            local_growth = cv2.addWeighted(growth[window], 1, tufts[tile], 1, -128)
            canvas.colour[window] = cv2.applyColorMap(local_growth, colour_map)
            np.multiply(local_growth, bumps_m[tile], out=canvas.height_m[window])


def paint_roads(canvas: Canvas, rng: Generator) -> list[Road]:
    """A loose grid of streets, turned from north."""
    width_m, depth_m = canvas.size_m
    length_m = math.hypot(width_m, depth_m)
    grid_rad = rng.uniform(0, math.pi)
    roads = []
    for angle_rad, spacing_m in ((grid_rad, 66), (grid_rad + math.pi / 2, 120)):
        for offset_m in np.arange(rng.uniform(0, spacing_m) - length_m / 2, length_m / 2, spacing_m):
            centre = moved((width_m / 2, depth_m / 2), angle_rad, 0, float(offset_m))
            roads.append(Road(centre, angle_rad + rng.normal(0, 0.04), length_m))
    for layer_width_m, colour in ((ROAD_WIDTH_M + 2.2, _PAVEMENT), (ROAD_WIDTH_M, pick(rng, _ASPHALT))):
        for road in roads:
            ends = [road.at(-length_m / 2), road.at(length_m / 2)]
            canvas.line(ends, layer_width_m, colour)
            for layer, per_m, value in (
                (canvas.height_m, PIXELS_PER_M, 0),
                (canvas.cover, COVER_CELLS_PER_M, int(Cover.ROAD)),
            ):
                start, end = np.round(np.array(ends) * per_m).astype(int).tolist()
                cv2.line(layer, start, end, value, round(layer_width_m * per_m))
    for road in roads:
        _mark_and_crack(canvas, rng, road)
    return roads


def _mark_and_crack(canvas: Canvas, rng: Generator, road: Road) -> None:
    for along_m in road.stations(rng, 7, 7):
        canvas.line([road.at(along_m), road.at(along_m + 2.6)], 0.1, _PAINT)
    for along_m in road.stations(rng, 3, 22):
        points = [road.at(along_m, rng.uniform(-3, 3))]
        angle_rad = road.angle_rad + rng.uniform(0, 2 * math.pi)
        for _ in range(rng.integers(5, 16)):
            points.append(moved(points[-1], angle_rad + rng.normal(0, 0.6), rng.uniform(0.2, 0.6)))
        canvas.line(points, rng.choice([0.04, 0.04, 0.08]), _CRACK)
