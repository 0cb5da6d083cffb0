"""How high a camera is in a terrain model's own terms.

Only RTK altitudes can be taken at their word. A barometer's can be tens of metres out, while its
height above take-off is good to a metre or two; and the aircraft took off from the ground.
"""

import math
from functools import lru_cache

import numpy as np

from sweep_core.geo.geodesy import Floats, from_local
from sweep_core.geo.terrain import Grid, Terrain, height_sigma_m
from sweep_core.records.pose import Pose

TRUSTED_ALT_SIGMA_M = 2.5
ON_GROUND_M = 5.0
TAKEOFF_REACH_M = 1000
_SPIRAL = np.arange(200)
# Denser towards the middle, as pilots mostly stand near what they search.
_TAKEOFF_SPOTS = TAKEOFF_REACH_M * _SPIRAL / len(_SPIRAL) * np.exp(2.4j * _SPIRAL)


def camera_altitude(pose: Pose, terrain: Terrain, grid: Grid) -> tuple[float, float, float] | None:
    """The altitude to compare with the terrain's heights, its sigma, and what both have over sea level."""
    datum_m = _datum_m(pose, terrain) if grid.datum == "aircraft" else 0.0
    altitude = _altitude(pose, None if pose.alt_amsl_m is None else pose.alt_amsl_m + datum_m, terrain, grid)
    return (*altitude, datum_m) if altitude else None


def _datum_m(pose: Pose, terrain: Terrain) -> float:
    """A site's own model has the aircraft's datum, unless only sea level puts take-off on the ground."""
    if pose.alt_ellipsoid_m is None or pose.alt_amsl_m is None:
        return 0.0
    if pose.height_above_takeoff_m is not None:
        around = _heights_around(terrain, round(pose.lat, 3), round(pose.lon, 3))
        on_ground = [
            (np.abs(around - (alt_m - pose.height_above_takeoff_m)) < ON_GROUND_M).any()
            for alt_m in (pose.alt_ellipsoid_m, pose.alt_amsl_m)
        ]
        if on_ground == [False, True]:
            return 0.0
    return pose.alt_ellipsoid_m - pose.alt_amsl_m


def _altitude(pose: Pose, alt_m: float | None, terrain: Terrain, grid: Grid) -> tuple[float, float] | None:
    above_takeoff_m = pose.height_above_takeoff_m
    sigma_m = pose.alt_sigma_m or pose.vertical_sigma_m
    if alt_m is not None and (above_takeoff_m is None or sigma_m <= TRUSTED_ALT_SIGMA_M):
        return alt_m, sigma_m
    if above_takeoff_m is None:
        return None
    if pose.takeoff and math.isfinite(takeoff_m := float(terrain.heights(*pose.takeoff))):
        return takeoff_m + above_takeoff_m, math.hypot(pose.vertical_sigma_m, height_sigma_m(grid))
    claimed_m = None if alt_m is None else alt_m - above_takeoff_m
    takeoff = _takeoff_altitude(
        _heights_around(terrain, round(pose.lat, 3), round(pose.lon, 3)), claimed_m, sigma_m
    )
    if takeoff is None:
        return None if alt_m is None else (alt_m, sigma_m)
    return takeoff[0] + above_takeoff_m, math.hypot(takeoff[1], pose.vertical_sigma_m)


@lru_cache(maxsize=256)
def _heights_around(terrain: Terrain, lat: float, lon: float) -> Floats:
    around = terrain.heights(*from_local(_TAKEOFF_SPOTS.real, _TAKEOFF_SPOTS.imag, lat, lon))
    return around[np.isfinite(around)]


def _takeoff_altitude(known: Floats, claimed_m: float | None, sigma_m: float) -> tuple[float, float] | None:
    """Weighs the aircraft's claim against the heights of the ground that it could have left from."""
    if not known.size:
        return None
    if claimed_m is None:
        return float(known.mean()), float(known.std())
    possible = known.min() <= claimed_m <= known.max()
    if not possible and known.size < 0.9 * _SPIRAL.size:
        return None  # It may have left from beyond the model's edge.
    misfit = ((known - claimed_m) / sigma_m) ** 2
    weights = np.exp((misfit.min() - misfit) / 2)
    takeoff_m = claimed_m if possible else float(np.average(known, weights=weights))
    return takeoff_m, math.sqrt(np.average((known - takeoff_m) ** 2, weights=weights))
