"""What one frame sees of the ground."""

from datetime import datetime, timezone
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sweep_core.geo.casting import Landings, Stations, land
from sweep_core.geo.geodesy import Floats, distance_m, to_local
from sweep_core.geo.lens import distort, undistort
from sweep_core.geo.locate import locate, rays_through
from sweep_core.geo.terrain import Terrain
from sweep_core.records.camera import Camera
from sweep_core.records.footprint import Footprint
from sweep_core.records.frame import Frame
from sweep_core.records.pose import Pose

POINTS_PER_SIDE = 4
# Coarser than this, a person is three pixels long and the ground cannot count as seen.
MAX_USEFUL_METRES_PER_PIXEL = 0.5
_NEIGHBOURS = np.array([[(0, 0)], [(1, 0)], [(0, 1)]])
_INWARD = np.linspace(0, 1, 33)


class View:
    def __init__(self, camera: Camera, pose: Pose, terrain: Terrain | None = None) -> None:
        self.camera, self.pose, self.terrain = camera, pose, terrain
        self._station = Stations.of([pose], terrain)

    def to_ground(self, pixels: ArrayLike) -> Floats:
        """(N, 3) of latitude, longitude and altitude; NaN where there is no ground, or no known altitude."""
        landings = self._land(undistort(self.camera, pixels))
        return np.column_stack([landings.lat, landings.lon, landings.alt_amsl_m])

    def to_pixels(self, lat: ArrayLike, lon: ArrayLike) -> Floats:
        """(N, 2), which may lie outside the image; NaN behind the camera. Hills hide nothing."""
        lats, lons = np.atleast_1d(np.asarray(lat, np.float64), np.asarray(lon, np.float64))
        up = np.full(lats.shape, -self._station.level_height_m[0])
        if self.terrain is not None and np.isfinite(self._station.cell_m[0]):
            on_terrain = self.terrain.heights(lats, lons) - self._station.alt_m[0]
            up = np.where(np.isnan(on_terrain), up, on_terrain)
        seen = (
            np.column_stack([*to_local(lats, lons, self.pose.lat, self.pose.lon), up]) @ self._station.axes[0]
        )
        return distort(self.camera, seen[:, 1:] / np.where(seen[:, :1] > 1e-6, seen[:, :1], np.nan))

    def metres_per_pixel(self, pixels: ArrayLike | None = None) -> Floats:
        """The size of a pixel on something that faces the camera from the ground there; NaN where unknown."""
        points = np.reshape(self._centre if pixels is None else pixels, (-1, 2))
        here, beside, below = np.split(undistort(self.camera, points + _NEIGHBOURS), 3)
        (a, b), (c, d) = (beside - here).T, (below - here).T
        steradians = np.abs(a * d - b * c) / (1 + (here**2).sum(axis=1)) ** 1.5
        scale: Floats = self._land(here).range_m * np.sqrt(steradians)
        return scale

    def outline(self) -> Floats:
        """(N, 2) pixels round the part of the image that shows ground usefully; empty where none does."""
        right, bottom = self.camera.width - 1, self.camera.height - 1
        corners = np.array([(0, 0), (0, bottom), (right, bottom), (right, 0), (0, 0)], np.float64)
        steps = np.linspace(corners[:-1], corners[1:], POINTS_PER_SIDE, endpoint=False, axis=1)
        border = steps.reshape(-1, 2)
        scale = self.metres_per_pixel(border)
        useful = scale <= MAX_USEFUL_METRES_PER_PIXEL
        if useful.all() or not useful.any():
            return border[useful]
        # Sky and far ground are drawn in towards the nearest ground, as far as they must be.
        paths = border[:, None] + _INWARD[:, None] * (border[np.nanargmin(scale)] - border)[:, None]
        usable = self.metres_per_pixel(paths).reshape(len(border), -1) <= MAX_USEFUL_METRES_PER_PIXEL
        drawn_in: Floats = paths[np.arange(len(border)), usable.argmax(axis=1)]
        return drawn_in

    @property
    def _centre(self) -> tuple[float, float]:
        return (self.camera.width - 1) / 2, (self.camera.height - 1) / 2

    def _land(self, right_down: Floats) -> Landings:
        stations = self._station.take(np.zeros(len(right_down), np.intp))
        return land(stations, stations.directions(right_down), self.terrain)


def footprint(frame: Frame, terrain: Terrain | None = None, **fields: Any) -> Footprint | None:
    """None for a frame that cannot be placed or shows no ground. `fields` are passed on to the record."""
    if frame.camera is None or frame.pose is None:
        return None
    view = View(frame.camera, frame.pose, terrain)
    outline = view.outline()
    if len(np.unique(outline, axis=0)) < 3:
        return None
    middle = outline.mean(axis=0)
    *corners, centre = locate(rays_through(frame.camera, frame.pose, [*outline, middle]), terrain)
    placed = [corner for corner in corners if not isinstance(corner, str)]
    if isinstance(centre, str) or len(placed) < 3:
        return None
    lat, lon, radii = np.array([(corner.lat, corner.lon, corner.radius_m) for corner in placed]).T
    if (
        frame.pose.tilt_sigma_deg > 10
        and centre.radius_m > distance_m(centre.lat, centre.lon, lat, lon).min()
    ):
        fields["quality"] = 0  # Nobody knows where this camera pointed, so no ground was surely searched.
    return Footprint(
        frame_id=frame.id,
        frame_name=frame.name[-500:],
        time=frame.time or datetime.now(timezone.utc),
        pose=frame.pose,
        outline=tuple(zip(lon.tolist(), lat.tolist(), strict=True)),
        radius_m=float(np.median(radii)),
        ground_sample_m=float(view.metres_per_pixel(middle)[0]),
        **fields,
    )
