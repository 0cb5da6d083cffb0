"""Between a frame and the ground, taken as the plane through the frame's four corners."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sweep_core.geo.geodesy import Floats, from_local, to_local, wrap_deg
from sweep_core.geo.lens import distort, undistort
from sweep_core.records.camera import Camera


@dataclass(frozen=True)
class FramePlane:
    """Places in the image are shares of its width and height, which hold at any size."""

    camera: Camera
    origin: tuple[float, float]
    metres_to_rays: Floats

    @classmethod
    def through(cls, camera: Camera, corners: ArrayLike) -> "FramePlane":
        """`corners` are longitude and latitude, clockwise from the top left."""
        lon, lat = np.array(corners).T
        origin = float(lat.mean()), float(lon[0] + wrap_deg(lon - lon[0]).mean())
        ground = np.column_stack(to_local(lat, lon, *origin)).astype(np.float32)
        rays = undistort(camera, corner_pixels(camera)).astype(np.float32)
        return cls(camera, origin, cv2.getPerspectiveTransform(ground, rays).astype(np.float64))

    def to_image(self, lat: Floats, lon: Floats) -> Floats:
        """(N, 2); NaN behind the camera."""
        seen = np.column_stack([*to_local(lat, lon, *self.origin), np.ones(len(lat))]) @ self.metres_to_rays.T
        rays = seen[:, :2] / np.where(seen[:, 2:] > 1e-9, seen[:, 2:], np.nan)
        return (distort(self.camera, rays) + 0.5) / (self.camera.width, self.camera.height)

    def to_ground(self, pixel: tuple[float, float]) -> tuple[float, float]:
        """Latitude and longitude of one of the camera's pixels."""
        ray = undistort(self.camera, [pixel])[0]
        east, north, scale = np.linalg.lstsq(self.metres_to_rays, np.append(ray, 1), rcond=None)[0]
        lat, lon = from_local(east / scale, north / scale, *self.origin)
        return float(lat), float(lon)


def corner_pixels(camera: Camera) -> list[tuple[int, int]]:
    right, bottom = camera.width - 1, camera.height - 1
    return [(0, 0), (right, 0), (right, bottom), (0, bottom)]
