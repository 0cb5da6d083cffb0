"""Turns colour and height into a sunlit picture, with cast shadows and dark crevices."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from skysweep.simulator.scenery import noise
from skysweep.simulator.scenery.canvas import PIXELS_PER_M
from skysweep.simulator.scenery.noise import Field
from sweep_core.records.frame import Image

_STRIP_ROWS = 64  # Small enough for each step to find the last one's result in the cache.
_OVERLAP_ROWS = 6
_GRAIN_PX = 512
_SUN_TINT, _SKY_TINT = (0.9, 1.0, 1.06), (1.12, 1.0, 0.93)
_UNIT_LIGHT = 128


@dataclass(frozen=True)
class Daylight:
    """The sun is in the northern half of the sky, as it is at the site's latitude."""

    east_per_north: float
    elevation_rad: float
    sun_share: float
    grain: Field

    @staticmethod
    def random(rng: Generator) -> "Daylight":
        grain = 1 + 0.05 * noise.seamless(rng, _GRAIN_PX, 0.85)
        return Daylight(rng.uniform(-1, 1), math.radians(rng.uniform(40, 60)), rng.uniform(0.4, 0.56), grain)


def lit(colour: Image, height_m: Field, daylight: Daylight) -> Image:
    rows, columns = height_m.shape
    shadow_top_m = _shadow_top_m(height_m, daylight)
    grain = np.tile(daylight.grain, (1, columns // _GRAIN_PX + 1))[:, :columns]
    picture = np.empty_like(colour)
    for top in range(0, rows, _STRIP_ROWS):
        strip = slice(max(top - _OVERLAP_ROWS, 0), min(top + _STRIP_ROWS + _OVERLAP_ROWS, rows))
        sun, sky = _sun_and_sky(height_m[strip], shadow_top_m[strip], daylight)
        strip_grain = grain.take(np.arange(strip.start, strip.stop), axis=0, mode="wrap")
        sun *= strip_grain
        sky *= strip_grain
        sun_gain, sky_gain = _UNIT_LIGHT * daylight.sun_share, _UNIT_LIGHT * (1 - daylight.sun_share)
        light = cv2.merge(
            [
                cv2.convertScaleAbs(cv2.addWeighted(sun, sun_gain * warm, sky, sky_gain * cool, 0))
                for warm, cool in zip(_SUN_TINT, _SKY_TINT, strict=True)
            ]
        )
        shaded = cv2.GaussianBlur(cv2.multiply(colour[strip], light, scale=1.08 / _UNIT_LIGHT), (3, 3), 0.45)
        picture[top : top + _STRIP_ROWS] = shaded[top - strip.start :][:_STRIP_ROWS]
    return picture


def _shadow_top_m(height_m: Field, daylight: Daylight) -> Field:
    """The height below which each point is in shadow, carried away from the sun row by row."""
    drop_m = math.tan(daylight.elevation_rad) * math.hypot(1, daylight.east_per_north) / PIXELS_PER_M
    top_m = height_m.copy()
    shifts = np.diff(np.round(np.arange(len(top_m)) * daylight.east_per_north)).astype(int).tolist()
    spans = {0: (np.s_[:], np.s_[:]), 1: (np.s_[:-1], np.s_[1:]), -1: (np.s_[1:], np.s_[:-1])}
    for sunward, row, shift in zip(top_m, top_m[1:], shifts, strict=False):
        here, there = spans[shift]
        np.maximum(row[here], sunward[there] - drop_m, out=row[here])
    return top_m


def _sun_and_sky(height_m: Field, shadow_top_m: Field, daylight: Daylight) -> tuple[Field, Field]:
    """The light from each, as a share of what open level ground gets."""
    rise_east = cv2.Sobel(height_m, cv2.CV_32F, 1, 0, ksize=1, scale=PIXELS_PER_M / 2)
    rise_south = cv2.Sobel(height_m, cv2.CV_32F, 0, 1, ksize=1, scale=PIXELS_PER_M / 2)
    north = 1 / math.tan(daylight.elevation_rad) / math.hypot(1, daylight.east_per_north)
    slope = cv2.addWeighted(rise_east, -north * daylight.east_per_north, rise_south, north, 1)
    facing = slope / np.sqrt(rise_east * rise_east + rise_south * rise_south + 1)
    unshadowed = cv2.blur(np.clip(cv2.addWeighted(height_m, 25, shadow_top_m, -25, 1), 0, 1), (3, 3))
    sky = np.clip(cv2.addWeighted(height_m, 2.4, cv2.blur(height_m, (9, 9)), -2.4, 1), 0.6, 1.1)
    return np.asarray(np.maximum(facing, 0) * unshadowed, np.float32), np.asarray(sky, np.float32)
