"""A camera over a site. Its geometry is its own, so that it checks the agent's rather than echoing it."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from skysweep.simulator.scenery.canvas import PIXELS_PER_M
from skysweep.simulator.scenery.noise import Field
from skysweep.simulator.site import Site
from sweep_core.records.frame import Image

_GRID_STEP_PX = 16  # Rays are cast this far apart, and the pixels between are interpolated.
_LEAST_DESCENT = 0.05  # Rays flatter than this are bent down to it: there is no sky.
_PLAIN_GROUND = (84, 124, 122)
_NOISE_SIGMA = 2.0


@dataclass(frozen=True)
class Viewpoint:
    """From the middle of the site, and above its landing pad. Pitch -90 looks straight down."""

    east_m: float
    north_m: float
    up_m: float
    yaw_deg: float = 0
    pitch_deg: float = -90
    roll_deg: float = 0

    def axes(self) -> NDArray[np.float64]:
        """Rows for the picture's right, its down and straight ahead, each as east, north and up."""
        yaw, pitch, roll = map(math.radians, (self.yaw_deg, self.pitch_deg, self.roll_deg))
        ahead = np.array([math.sin(yaw) * math.cos(pitch), math.cos(yaw) * math.cos(pitch), math.sin(pitch)])
        right = np.array([math.cos(yaw), -math.sin(yaw), 0])
        down = np.cross(ahead, right)
        cos, sin = math.cos(roll), math.sin(roll)
        return np.array([right * cos + down * sin, down * cos - right * sin, ahead])


@dataclass(frozen=True)
class SiteCamera:
    site: Site
    width: int = 1280
    height: int = 720
    horizontal_fov_deg: float = 70

    @property
    def focal_px(self) -> float:
        return self.width / 2 / math.tan(math.radians(self.horizontal_fov_deg) / 2)

    def render(self, viewpoint: Viewpoint, time_s: float = 0) -> Image:
        site = self.site
        east_m, north_m = self._ground_grid(viewpoint)
        picture = site.picture_at(time_s)
        pixels = self._per_pixel(site.pixels_on(picture, east_m, north_m))
        image = cv2.remap(picture, pixels, None, cv2.INTER_LINEAR, borderValue=_PLAIN_GROUND)
        if viewpoint.up_m / self.focal_px > 1.5 / PIXELS_PER_M:
            image = cv2.GaussianBlur(image, (3, 3), 0)  # Hides aliasing from high up.
        start = np.random.default_rng(abs(round(time_s * 1000))).integers(image.size)
        grain = _grain(image.size)[start : start + image.size].reshape(image.shape)
        return np.asarray(cv2.add(image, grain, dst=image, dtype=cv2.CV_8U), np.uint8)

    def project(self, viewpoint: Viewpoint, places_m: ArrayLike) -> NDArray[np.float64]:
        """Where rows of east and north on the ground appear, with 0,0 at the picture's corner."""
        east_m, north_m = np.asarray(places_m, float).reshape(-1, 2).T[:, None]
        up_m = self.site.sample(self.site.surface_m, east_m, north_m)
        offsets_m = np.vstack([east_m - viewpoint.east_m, north_m - viewpoint.north_m, up_m - viewpoint.up_m])
        right, down, ahead = viewpoint.axes() @ offsets_m
        middle = (self.width / 2, self.height / 2)
        return np.asarray(np.column_stack([right, down]) * (self.focal_px / ahead[:, None]) + middle)

    def _ground_grid(self, viewpoint: Viewpoint) -> tuple[Field, Field]:
        """Where rays meet the ground, on a grid that reaches one step past each edge of the picture."""
        right, down = (
            ((np.arange(-1, math.ceil(side / _GRID_STEP_PX) + 1) + 0.5) * _GRID_STEP_PX - side / 2)
            / self.focal_px
            for side in (self.width, self.height)
        )
        east, north, up = (
            (right * axis[0] + (down * axis[1] + axis[2])[:, None]).astype(np.float32)
            for axis in viewpoint.axes().T
        )
        descent = np.maximum(-up, _LEAST_DESCENT)
        east_m, north_m = np.full_like(east, viewpoint.east_m), np.full_like(east, viewpoint.north_m)
        for _ in range(4):
            drop_m = np.maximum(viewpoint.up_m - self.site.sample(self.site.surface_m, east_m, north_m), 0.2)
            east_m = viewpoint.east_m + east * drop_m / descent
            north_m = viewpoint.north_m + north * drop_m / descent
        return east_m, north_m

    def _per_pixel(self, grid: Field) -> Field:
        step = _GRID_STEP_PX
        full = cv2.resize(grid, None, fx=step, fy=step, interpolation=cv2.INTER_LINEAR)
        return np.asarray(full[step : step + self.height, step : step + self.width], np.float32)


@lru_cache(maxsize=2)
def _grain(samples: int) -> NDArray[np.int8]:
    """Two frames' worth of sensor noise. Drawing it afresh would cost more than the frame."""
    return np.round(np.random.default_rng(0).standard_normal(2 * samples, np.float32) * _NOISE_SIGMA).astype(
        np.int8
    )
