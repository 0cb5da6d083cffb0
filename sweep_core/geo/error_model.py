"""How the uncertainty of each input moves a ray's place on the ground."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from sweep_core.geo.casting import Landings, Stations, land, march
from sweep_core.geo.geodesy import Floats
from sweep_core.geo.terrain import Terrain
from sweep_core.records.sighting import Ray

# The circle that holds 90% of a normal ellipse, in major sigmas, by the ratio of minor to major.
_AXIS_RATIOS = (0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)
_RADII_90 = (1.6449, 1.6573, 1.6992, 1.7371, 1.7915, 1.8625, 1.9476, 2.0424, 2.1460)
_SIGMAS_90 = _RADII_90[0]
_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(9, 3)
_TO_THE_RIGHT = np.cross(np.eye(3), (0, 0, 1))

# The middle of a box is not quite where a person is.
AIM_SIGMA_M = 0.3
# With no terrain model: pilots fly higher where the ground is rougher, and far ground differs more.
RELIEF_FLOOR_M = 2.0
RELIEF_PER_HEIGHT = 0.14
RELIEF_PER_DISTANCE = 0.03


class Cause(IntEnum):
    EAST = 0
    NORTH = 1
    ALTITUDE = 2
    GROUND = 3
    YAW = 4
    PITCH = 5
    ROLL = 6
    LENS = 7
    AIM_ACROSS = 8
    AIM_ALONG = 9


@dataclass(frozen=True)
class Cast:
    """Rays as parallel arrays, with where each lands and how its errors move that."""

    terrain: Terrain | None
    stations: Stations
    directions: Floats
    lens_sigma_deg: Floats
    landings: Landings
    shifts: Floats

    @classmethod
    def of(cls, rays: Sequence[Ray], terrain: Terrain | None) -> "Cast":
        stations = Stations.of([ray.pose for ray in rays], terrain, assume_height=True)
        numbers = np.array([(ray.right, ray.down, ray.lens_sigma_deg) for ray in rays])
        directions, lens_deg = stations.directions(numbers[:, :2]), numbers[:, 2]
        landings = land(stations, directions, terrain)
        shifts = ground_shifts(stations, directions, landings.range_m, landings.on_terrain, lens_deg, terrain)
        return cls(terrain, stations, directions, lens_deg, landings, shifts)


def ground_shifts(
    stations: Stations,
    directions: Floats,
    range_m: Floats,
    on_terrain: NDArray[np.bool_],
    lens_sigma_deg: Floats,
    terrain: Terrain | None,
) -> Floats:
    """(N, causes, 2): metres east and north that one sigma of each cause moves each landing."""
    level, descent = np.hypot(directions[:, 0], directions[:, 1]), -directions[:, 2]
    along = _horizontal(np.arctan2(directions[:, 0], directions[:, 1]))
    across = along @ _TO_THE_RIGHT
    above = _cross(across, directions)

    relief_m = relief_sigma_m(stations, directions, range_m)
    # Large angles are not linear: a tilt runs away towards the horizon, and a yaw comes round again.
    tilt_m = range_m * np.tan(np.minimum(_SIGMAS_90 * np.radians(stations.tilt_sigma_deg), 1.4)) / _SIGMAS_90
    yaw_m = range_m * np.minimum(np.radians(stations.yaw_sigma_deg), 1.25)
    heading = _horizontal(np.radians(stations.yaw_deg))
    outward = _cross(directions, _cross(directions, stations.axes[:, :, 0]))
    outward /= np.maximum(np.linalg.norm(outward, axis=1), 1e-9)[:, None]

    moves = np.zeros((len(directions), len(Cause), 3))
    moves[:, Cause.EAST, 0] = moves[:, Cause.NORTH, 1] = stations.horizontal_sigma_m
    moves[:, Cause.ALTITUDE, 2] = np.where(on_terrain, stations.alt_sigma_m, stations.vertical_sigma_m)
    moves[:, Cause.GROUND, 2] = -np.where(on_terrain, stations.terrain_sigma_m, relief_m)
    moves[:, Cause.YAW] = across * (yaw_m * level)[:, None]
    moves[:, Cause.PITCH] = _cross(heading @ _TO_THE_RIGHT, directions) * tilt_m[:, None]
    moves[:, Cause.ROLL] = _cross(heading, directions) * tilt_m[:, None]
    moves[:, Cause.LENS] = outward * (range_m * np.radians(lens_sigma_deg))[:, None]
    moves[:, Cause.AIM_ACROSS], moves[:, Cause.AIM_ALONG] = across * AIM_SIGMA_M, above * AIM_SIGMA_M

    lifts, slides = np.einsum("nck,nk->nc", moves, above), np.einsum("nck,nk->nc", moves, across)
    stretch = 1 / np.maximum(descent, 0.02)
    if terrain is not None and on_terrain.any():
        rows = np.flatnonzero(on_terrain)
        lift_m = _SIGMAS_90 * np.linalg.norm(lifts[rows], axis=1)
        measured = _terrain_stretch(
            stations.take(rows), directions[rows], above[rows], range_m[rows], lift_m, terrain
        )
        stretch[rows] = np.where(np.isnan(measured), stretch[rows], np.maximum(measured, 0.7))
    shifts: Floats = (lifts * stretch[:, None])[..., None] * along[:, None, :2] + slides[..., None] * across[
        :, None, :2
    ]
    return shifts


def relief_sigma_m(stations: Stations, directions: Floats, range_m: Floats) -> Floats:
    """How far the ground may be from the level plane that stands in for it."""
    slopes = (
        RELIEF_PER_DISTANCE * np.hypot(directions[:, 0], directions[:, 1])
        - RELIEF_PER_HEIGHT * directions[:, 2]
    )
    return np.where(
        np.isnan(stations.relief_sigma_m), RELIEF_FLOOR_M + range_m * slopes, stations.relief_sigma_m
    )


def radius_90_m(covariance: Floats) -> Floats:
    """The radius that holds nine in ten of the errors, for (..., 2, 2) covariances."""
    east, north, shared = covariance[..., 0, 0], covariance[..., 1, 1], covariance[..., 0, 1]
    mean, spread = (east + north) / 2, np.hypot((east - north) / 2, shared)
    major, minor = np.sqrt(mean + spread), np.sqrt(np.maximum(mean - spread, 0))
    radius: Floats = major * np.interp(minor / major, _AXIS_RATIOS, _RADII_90)
    return radius


def _terrain_stretch(
    stations: Stations, directions: Floats, above: Floats, range_m: Floats, lift_m: Floats, terrain: Terrain
) -> Floats:
    """Metres along the ground for each metre that a ray is lifted or lowered, found by trying both.

    A slope, a cliff or a ridge that the ray only just catches all show up here, and in no derivative.
    """
    twice = np.tile(np.arange(len(directions)), 2)
    starts = np.vstack([above * lift_m[:, None], -above * lift_m[:, None]])
    ranges, _ = march(stations.take(twice), starts, directions[twice], terrain)
    moved = starts + directions[twice] * (ranges - range_m[twice])[:, None]
    lifted, lowered = np.hypot(moved[:, 0], moved[:, 1]).reshape(2, -1) / lift_m
    # A lifted ray that finds no ground has cleared a ridge or the model's edge.
    stretch: Floats = np.where(np.isnan(lifted), np.nan, np.fmax(lifted, lowered))
    return stretch


def _horizontal(bearing: Floats) -> Floats:
    return np.column_stack([np.sin(bearing), np.cos(bearing), np.zeros(len(bearing))])


def _cross(a: Floats, b: Floats) -> Floats:
    """`np.cross` for (N, 3), without its set-up cost, which outweighs the work for a few rays."""
    product: Floats = (a[:, :, None] * b[:, None]).reshape(-1, 9) @ _CROSS
    return product
