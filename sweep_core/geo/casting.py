"""Where lines of sight meet the ground: a terrain model where it has the answer, or else a level plane."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sweep_core.geo.altitude import camera_altitude
from sweep_core.geo.attitude import rotation
from sweep_core.geo.geodesy import MEAN_RADIUS_M, Floats, from_local, metres_per_degree, wrap_deg
from sweep_core.geo.terrain import Terrain, height_sigma_m
from sweep_core.records.pose import Pose

MAX_RANGE_M = 3000.0
MIN_HEIGHT_M = 0.5
TERRAIN_REACH_M = 1000.0
# For an aircraft that recorded no height above anything known. Most searches are flown at 30 to 120 m.
ASSUMED_HEIGHT_M = 65.0
ASSUMED_HEIGHT_SIGMA_M = 45.0
# Lower than this it is not standing on its pad, but flying over a valley of unknown depth.
BELOW_TAKEOFF_M = 3.0
MIN_DEPRESSION_DEG = 2.0
MIN_STEP_M = 0.5
STEPS_PER_ROUND = (24, 96)
"""Many rays take short rounds, which waste few steps underground. A few take long ones, to save calls."""
RAYS_PER_BATCH = 512
# How far below its last known ground a ray is followed over a void before it is given up.
VOID_DEPTH_M = 200.0


@dataclass(frozen=True)
class Stations:
    """The camera of each ray, as parallel arrays. NaN stands for unknown."""

    lat: Floats
    lon: Floats
    axes: Floats
    """(N, 3, 3): columns are the camera's forward, right and down, in east-north-up."""
    yaw_deg: Floats
    alt_m: Floats
    """In the terrain's datum where there is terrain."""
    level_height_m: Floats
    """Above the plane that stands in for unknown ground."""
    takeoff_height_m: Floats
    horizontal_sigma_m: Floats
    vertical_sigma_m: Floats
    yaw_sigma_deg: Floats
    tilt_sigma_deg: Floats
    cell_m: Floats
    """NaN where there is no terrain to use."""
    terrain_sigma_m: Floats
    alt_sigma_m: Floats
    relief_sigma_m: Floats
    datum_m: Floats
    """What `alt_m` has over the height above sea level."""

    @classmethod
    def of(cls, poses: Sequence[Pose], terrain: Terrain | None, assume_height: bool = False) -> "Stations":
        rows = {id(pose): pose for pose in poses}
        numbers = {key: _numbers(pose, terrain, assume_height) for key, pose in rows.items()}
        lat, lon, yaw, pitch, roll, *rest = np.array([numbers[id(pose)] for pose in poses], np.float64).T
        north, east, down = np.moveaxis(rotation(yaw, pitch, roll), 1, 0)
        return cls(lat, lon, np.stack([east, north, -down], axis=1), yaw, *rest)

    def take(self, rows: NDArray[np.intp]) -> "Stations":
        return Stations(*(column[rows] for column in vars(self).values()))

    def directions(self, right_down: Floats) -> Floats:
        """Unit vectors, east-north-up."""
        ahead = np.column_stack([np.ones(len(right_down)), right_down])
        unit: Floats = np.einsum("nij,nj->ni", self.axes, ahead / np.linalg.norm(ahead, axis=1)[:, None])
        return unit


@dataclass(frozen=True)
class Landings:
    range_m: Floats
    """Along the ray; NaN where it meets no ground."""
    on_terrain: NDArray[np.bool_]
    lat: Floats
    lon: Floats
    alt_amsl_m: Floats


def land(stations: Stations, directions: Floats, terrain: Terrain | None) -> Landings:
    height_m = stations.level_height_m
    range_m = np.full(len(directions), np.nan)
    if terrain is not None:
        range_m, nearest_ground_m = march(stations, np.zeros_like(directions), directions, terrain)
        beside_terrain_m = stations.alt_m - nearest_ground_m
        height_m = np.where(beside_terrain_m >= MIN_HEIGHT_M, beside_terrain_m, height_m)
    on_terrain = np.isfinite(range_m)
    descent = -directions[:, 2]
    usable = (descent >= np.sin(np.radians(MIN_DEPRESSION_DEG))) & (height_m >= MIN_HEIGHT_M)
    range_m = np.where(on_terrain, range_m, height_m / np.where(usable, descent, np.nan))
    range_m[range_m > MAX_RANGE_M] = np.nan
    east, north, up = (directions * range_m[:, None]).T
    return Landings(
        range_m,
        on_terrain,
        *from_local(east, north, stations.lat, stations.lon),
        stations.alt_m - stations.datum_m + up,
    )


def march(stations: Stations, starts: Floats, directions: Floats, terrain: Terrain) -> tuple[Floats, Floats]:
    """Follows rays that start `starts` metres from their cameras.

    Returns the range to the terrain, and for rays that end in a void or beyond the model's edge, the
    height of the nearest terrain that they passed.
    """
    range_m, nearest_ground_m = np.full((2, len(directions)), np.nan)
    usable = np.flatnonzero(np.isfinite(stations.cell_m))
    for first in range(0, len(usable), RAYS_PER_BATCH):
        rows = usable[first : first + RAYS_PER_BATCH]
        batch = _March(stations.take(rows), starts[rows], directions[rows], terrain)
        range_m[rows], nearest_ground_m[rows] = batch.run()
    return range_m, nearest_ground_m


class _March:
    def __init__(self, stations: Stations, starts: Floats, directions: Floats, terrain: Terrain) -> None:
        self._terrain = terrain
        per_metre = np.column_stack([*np.reciprocal(metres_per_degree(stations.lat)), np.ones(len(starts))])
        self._starts = np.column_stack([stations.lon, stations.lat, stations.alt_m]) + starts * per_metre
        self._may_wrap = np.abs(stations.lon).max() > 170
        self._rates = directions * per_metre
        self._level = np.hypot(directions[:, 0], directions[:, 1])
        self._step_m = np.maximum(np.minimum(stations.cell_m / 2, 5), MIN_STEP_M) / np.maximum(
            self._level, 0.2
        )
        self._plane_m = stations.alt_m - np.nan_to_num(stations.level_height_m)

    def run(self) -> tuple[Floats, Floats]:
        range_m, nearest_m = np.full((2, len(self._starts)), np.nan)
        rows, reached_m = np.arange(len(range_m)), np.zeros(len(range_m))
        while rows.size:
            steps = min(STEPS_PER_ROUND[0] * RAYS_PER_BATCH // rows.size, STEPS_PER_ROUND[1])
            ranges = reached_m[:, None] + self._step_m[rows, None] * np.arange(steps + 1)
            ray_m, ground_m = self._profile(rows, ranges)
            under, each = ray_m <= ground_m, np.arange(len(rows))
            struck, first = under.any(axis=1), under.argmax(axis=1)
            known = np.isfinite(ground_m)
            last = np.where(struck, first, steps - known[:, ::-1].argmax(axis=1))
            nearest_m[rows] = np.where(known.any(axis=1), ground_m[each, last], nearest_m[rows])
            # A ray that is already underground when it leaves a void, or its camera, crossed nothing.
            crossed = struck & (first > 0) & known[each, first - 1]
            if crossed.any():
                range_m[rows[crossed]] = self._refine(rows[crossed], ranges[each, first - 1][crossed])
            floor_m = np.fmin(nearest_m[rows], self._plane_m[rows]) - VOID_DEPTH_M
            onward = ~struck & (ranges[:, -1] < MAX_RANGE_M) & (known[:, -1] | (ray_m[:, -1] > floor_m))
            rows, reached_m = rows[onward], ranges[onward, -1]
        return range_m, nearest_m

    def _refine(self, rows: NDArray[np.intp], above_m: Floats) -> Floats:
        ranges = above_m[:, None] + self._step_m[rows, None] * np.linspace(0, 1, 9)
        clearance = np.nan_to_num(np.subtract(*self._profile(rows, ranges)), nan=1e-3)
        clearance[:, -1] = np.minimum(clearance[:, -1], 0)
        each, first = np.arange(len(rows)), (clearance[:, 1:] <= 0).argmax(axis=1)
        before, after = clearance[each, first], clearance[each, first + 1]
        crossing: Floats = ranges[each, first] + self._step_m[rows] / 8 * before / np.maximum(
            before - after, 1e-9
        )
        return crossing

    def _profile(self, rows: NDArray[np.intp], ranges: Floats) -> tuple[Floats, Floats]:
        """The heights of the rays, and of the ground below them."""
        lon, lat, ray_m = self._starts[rows].T[..., None] + self._rates[rows].T[..., None] * ranges
        curvature_m = (ranges * self._level[rows, None]) ** 2 / (2 * MEAN_RADIUS_M)
        return ray_m + curvature_m, self._terrain.heights(lat, wrap_deg(lon) if self._may_wrap else lon)


def _numbers(pose: Pose, terrain: Terrain | None, assume_height: bool) -> tuple[float | None, ...]:
    alt_m, cell_m, terrain_sigma_m, alt_sigma_m = pose.alt_amsl_m, None, None, None
    height_m, relief_m, datum_m = pose.height_above_takeoff_m, pose.relief_sigma_m, 0.0
    if pose.height_agl_m is not None:
        height_m = pose.height_agl_m
    elif assume_height and (height_m is None or height_m < -BELOW_TAKEOFF_M):
        height_m, relief_m = ASSUMED_HEIGHT_M, ASSUMED_HEIGHT_SIGMA_M
    grid = terrain and (
        terrain.grid_at(pose.lat, pose.lon) or terrain.grid_at(pose.lat, pose.lon, TERRAIN_REACH_M)
    )
    if terrain and grid and (altitude := camera_altitude(pose, terrain, grid)):
        (alt_m, alt_sigma_m, datum_m), cell_m, terrain_sigma_m = altitude, grid.cell_m, height_sigma_m(grid)
    return (
        *(pose.lat, pose.lon, pose.yaw_deg, pose.pitch_deg, pose.roll_deg),
        alt_m,
        height_m,
        pose.height_above_takeoff_m,
        *(pose.horizontal_sigma_m, pose.vertical_sigma_m, pose.yaw_sigma_deg, pose.tilt_sigma_deg),
        *(cell_m, terrain_sigma_m, alt_sigma_m, relief_m, datum_m),
    )
