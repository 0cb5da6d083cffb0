"""Houses, standing and fallen, and cars."""

import math

import numpy as np
from numpy.random import Generator

from skysweep.simulator.scenery import noise
from skysweep.simulator.scenery.canvas import Canvas, Colour, Cover, Point, moved, palette, pick
from skysweep.simulator.scenery.ground import ROAD_WIDTH_M, Road
from skysweep.simulator.scenery.rubble import CONCRETE, TIMBER, Rubble

_ROOFS = palette("9a6049 8f5845 a56f54 777c81 62727f 7d5146 94989a 5c5a5a")
_CARS = palette("dcdcda b4b7ba 33363b 9c2b28 2f4d7c e2e0d8 56606a")
_GLASS, _ATTIC, _PAD, _PAD_MARK = palette("232c34 2e2924 d9661f f0ede6")
_COLLAPSED_SHARE, _DAMAGED_SHARE = 0.62, 0.26


def paint_town(canvas: Canvas, rng: Generator, roads: list[Road], rubble: Rubble) -> None:
    for road in roads:
        for side in (-1, 1):
            for along_m in road.stations(rng, 17, 25):
                size_m = (rng.uniform(10, 15), rng.uniform(7.5, 10))
                centre = road.at(along_m, side * (ROAD_WIDTH_M / 2 + size_m[1] / 2 + rng.uniform(5.5, 9)))
                if canvas.is_within(centre, size_m[0] * 0.42, Cover.OPEN):
                    _paint_plot(canvas, rng, rubble, centre, road.angle_rad + rng.normal(0, 0.03), size_m)
    for road in roads:
        for along_m in road.stations(rng, 12, 60):
            centre = road.at(along_m, rng.choice([-1.9, 1.9]))
            if canvas.is_within(centre, 1.3, Cover.ROAD):
                _paint_car(canvas, rng, centre, road.angle_rad + rng.normal(0, 0.15))


def paint_landing_pad(canvas: Canvas, centre: Point) -> None:
    patch = canvas.patch(centre, 2)
    height_m = float(patch.height_m.max()) + 0.01
    patch.paint(patch.ahead**2 + patch.aside**2 < 1.8**2, _PAD, height_m)
    letter = patch.box(0.25, 1.7, -0.5) | patch.box(0.25, 1.7, 0.5) | patch.box(1, 0.25)
    patch.paint(letter, _PAD_MARK, height_m)


def _paint_plot(
    canvas: Canvas, rng: Generator, rubble: Rubble, centre: Point, angle_rad: float, size_m: Point
) -> None:
    roof, fate = pick(rng, _ROOFS), rng.random()
    if fate < _COLLAPSED_SHARE:
        rubble.paint_heap(canvas, centre, size_m[0] * rng.uniform(0.65, 0.85), rng.uniform(1, 2.4), roof)
        _paint_wall_stumps(canvas, rng, centre, angle_rad, size_m)
        return
    damaged = fate < _COLLAPSED_SHARE + _DAMAGED_SHARE
    if damaged:
        angle_rad += math.pi * rng.integers(2)
        rubble.paint_heap(canvas, moved(centre, angle_rad, size_m[0] * 0.4), size_m[1] * 0.75, 1.2, roof)
    _paint_house(canvas, rng, centre, angle_rad, size_m, roof, damaged)


def _paint_wall_stumps(
    canvas: Canvas, rng: Generator, centre: Point, angle_rad: float, size_m: Point
) -> None:
    length_m, width_m = size_m
    patch = canvas.patch(centre, math.hypot(*size_m) / 2, angle_rad)
    walls = patch.box(length_m, width_m) & ~patch.box(length_m - 0.6, width_m - 0.6)
    run = patch.ahead + patch.aside
    height_m = 0.5 + 1.5 * np.sin(run * 0.45 + rng.uniform(0, 6)) + 0.3 * np.sin(run * 2.3)
    patch.paint(walls, pick(rng, CONCRETE), np.round(height_m * 4) / 4, 1.08)


def _paint_house(
    canvas: Canvas,
    rng: Generator,
    centre: Point,
    angle_rad: float,
    size_m: Point,
    roof: Colour,
    damaged: bool,
) -> None:
    length_m, width_m = size_m
    patch = canvas.patch(centre, math.hypot(*size_m) / 2, angle_rad)
    if not patch.height_m.size:
        return
    stains = noise.fractal(rng, patch.height_m.shape, 60, 0.7)
    from_eaves_m = width_m / 2 - np.abs(patch.aside)
    if rng.random() < 0.5:
        from_eaves_m = np.minimum(from_eaves_m, length_m / 2 - np.abs(patch.ahead))
    eaves_m = rng.uniform(2.6, 4.2)
    height_m = eaves_m + 0.45 * from_eaves_m
    # How far each point is inside the line where the house broke.
    intact_m = (rng.uniform(0, 2) - patch.ahead + 0.7 * stains) if damaged else np.full_like(stains, 9)
    outline = patch.box(length_m, width_m)
    patch.paint(outline & (intact_m > -0.6), _ATTIC, eaves_m - 0.3)
    rafters = (patch.ahead % 0.7 < 0.14) | (np.abs(patch.aside) < 0.1)
    patch.paint(outline & rafters & (intact_m > -0.9), pick(rng, TIMBER), height_m - 0.1, 1.2)
    courses = 1 + 0.06 * np.sin(from_eaves_m * 19) + 0.04 * np.sin(patch.ahead * 27) + 0.05 * stains
    courses += 0.18 * (np.abs(patch.aside) < 0.12) * (from_eaves_m > width_m / 2 - 0.2)
    patch.paint(outline & (intact_m > 0.6), roof, height_m, courses)
    chimney = patch.box(0.6, 0.8, -length_m * 0.25, width_m * 0.15)
    patch.paint(chimney, pick(rng, CONCRETE), eaves_m + 0.25 * width_m + 0.4)
    for ahead in (-0.25, 0 if damaged else 0.25):
        canvas.claim(moved(centre, angle_rad, ahead * length_m), width_m * 0.72, Cover.TAKEN)


def _paint_car(canvas: Canvas, rng: Generator, centre: Point, angle_rad: float) -> None:
    patch = canvas.patch(centre, 2.5, angle_rad + math.pi * rng.integers(2))
    paint = pick(rng, _CARS)

    def rounded(ahead_m: float, length_m: float, width_m: float) -> np.ndarray:
        along, across = (patch.ahead - ahead_m) * 2 / length_m, patch.aside * 2 / width_m
        return np.asarray(1 - (along**2) ** 3 - (across**2) ** 3)

    for shape, colour, base_m, rise_m in (
        (rounded(0, 4.3, 1.8), paint, 0.7, 0.2),
        (rounded(-0.35, 2.8, 1.56), _GLASS, 0.95, 0.3),
        (rounded(-0.45, 1.6, 1.3), paint, 1.3, 0.08),
    ):
        patch.paint(shape > 0, colour, base_m + rise_m * shape)
    canvas.claim(centre, 2.5, Cover.TAKEN)
