"""One position from several looks at a thing, for many things at once.

This is generalised least squares on the rays' landings. The unknown height of the ground is an error that
they all share, so looks from different sides triangulate it away. Arrays are (things, looks, ...).
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sweep_core.geo.casting import Stations
from sweep_core.geo.error_model import Cast, Cause, ground_shifts, radius_90_m, relief_sigma_m
from sweep_core.geo.geodesy import Floats, from_local, to_local

# Looks share most of their errors, so a hundred frames of one pass are little better than one. These
# are the shares of each variance that last a whole flight; most of the rest fades over `FADING_M` flown.
LASTING_SHARE = {
    Cause.EAST: 0.7,
    Cause.NORTH: 0.7,
    Cause.ALTITUDE: 0.7,
    Cause.YAW: 0.4,
    Cause.PITCH: 0.5,
    Cause.ROLL: 0.5,
    Cause.LENS: 0.8,
}
FADING_M = 30.0
FRESH_SHARE = 0.1
SAME_TAKEOFF_M = 5.0
ROUNDS = 3
SETTLED_SHARE = 0.02


def fuse(cast: Cast, rows: NDArray[np.intp]) -> Floats:
    """Each thing's latitude, longitude, height and radius. All of them have met the terrain, or none."""
    landings, looks, flat = cast.landings, rows.shape[1], rows.ravel()
    stations, on_terrain = cast.stations.take(rows), landings.on_terrain[rows]
    origin = landings.lat[rows[:, :1]], landings.lon[rows[:, :1]]
    points = np.stack(to_local(landings.lat[rows], landings.lon[rows], *origin), axis=2)
    cameras = np.stack(to_local(stations.lat, stations.lon, *origin), axis=2)
    alt_m, drop_m = landings.alt_amsl_m[rows], -landings.range_m[rows] * cast.directions[rows, 2]
    same_takeoff = _same_takeoff(stations)
    if not on_terrain.any():
        # Level ground has one height under one point, whatever each frame took it to be.
        plane_m = _levels(stations) - drop_m
        common_m = np.einsum("gij,gj->gi", same_takeoff, plane_m) / same_takeoff.sum(axis=2)
        lift_m = np.minimum(common_m - plane_m, drop_m / 2)
        points = points - (points - cameras) * (lift_m / drop_m)[..., None]
        alt_m, drop_m = alt_m + lift_m, drop_m - lift_m

    first, second = on_terrain[:, :, None], on_terrain[:, None]
    same_ground = np.maximum(first & second, same_takeoff * ~(first | second))
    correlations = _correlations(cameras, same_takeoff, same_ground)
    each = cast.stations.take(flat)
    relief_m = relief_sigma_m(each, cast.directions[flat], landings.range_m[flat]).reshape(-1, looks).max(1)
    each = replace(each, relief_sigma_m=relief_m.repeat(looks))
    lens_sigma_deg = cast.lens_sigma_deg[rows].mean(axis=1).repeat(looks)

    weights = 1 / (cast.shifts[rows] ** 2).sum(axis=(2, 3))[..., None]
    point = (weights * points).sum(axis=1) / weights.sum(axis=1)
    rise_m, covariance, moving = np.zeros(len(rows)), np.empty((len(rows), 2, 2)), np.ones(len(rows), bool)
    for _ in range(1 if on_terrain.any() else ROUNDS):
        # Errors are reckoned along the lines from the cameras to the one point. Along the rays, a person
        # walking under a hovering aircraft would be "triangulated" up to the camera, where they meet.
        up_m = np.minimum(rise_m[:, None], 0.75 * np.abs(drop_m)) - drop_m
        aimed = np.dstack([point[:, None] - cameras, up_m]).reshape(-1, 3)
        range_m = np.maximum(np.linalg.norm(aimed, axis=1), 1e-6)
        shifts = ground_shifts(
            each, aimed / range_m[:, None], range_m, on_terrain.ravel(), lens_sigma_deg, cast.terrain
        ).reshape(*rows.shape, -1, 2)
        point[moving], covariance[moving], ground_sigmas = _least_squares(
            points[moving], shifts[moving], correlations[moving]
        )
        before_m = rise_m.copy()
        rise_m[moving] = -relief_m[moving] * ground_sigmas
        moving &= np.abs(rise_m - before_m) >= SETTLED_SHARE * np.abs(drop_m).min(axis=1)
        if not moving.any():
            break

    lat, lon = from_local(point[:, 0], point[:, 1], origin[0][:, 0], origin[1][:, 0])
    ground_m = np.fmax.reduce(alt_m, axis=1) + rise_m
    if cast.terrain is not None and on_terrain.any():
        datum_m = stations.datum_m[np.arange(len(rows)), on_terrain.argmax(axis=1)]
        ground_m = cast.terrain.heights(lat, lon) - datum_m
    return np.column_stack([lat, lon, ground_m, radius_90_m(covariance)])


def _least_squares(points: Floats, shifts: Floats, correlations: Floats) -> tuple[Floats, Floats, Floats]:
    """The points, their covariances, and how many sigmas out the ground's height proved to be."""
    things, looks, _ = points.shape
    errors = np.einsum("gica,gjcb,gcij->giajb", shifts, shifts, correlations).reshape(things, 2 * looks, -1)
    design, seen = np.tile(np.eye(2), (things, looks, 1)), points.reshape(things, -1, 1)
    weighted = np.linalg.solve(errors, np.dstack([design, seen]))
    summed = design.transpose(0, 2, 1) @ weighted
    covariance = np.linalg.inv(summed[..., :2])
    point = covariance @ summed[..., 2:]
    pull = weighted[..., 2:] - weighted[..., :2] @ point
    # Looks that disagree by more than they should (a person walking, a wrong tag) widen the radius.
    misfit = ((seen - design @ point) * pull).sum(axis=1, keepdims=True)
    ground_sigmas = (shifts[:, :, Cause.GROUND].reshape(pull.shape) * pull).sum(axis=(1, 2))
    return point[..., 0], covariance * np.maximum(misfit / max(2 * looks - 2, 1), 1), ground_sigmas


def _levels(stations: Stations) -> Floats:
    """The cameras' heights, in terms that hold throughout one flight."""
    return np.nan_to_num(
        np.where(np.isnan(stations.takeoff_height_m), stations.alt_m, stations.takeoff_height_m)
    )


def _same_takeoff(stations: Stations) -> Floats:
    """(things, looks, looks), 1 for looks whose heights count from the same ground."""
    takeoff_m = np.nan_to_num(stations.alt_m - stations.takeoff_height_m, nan=-1e4)
    takeoff_m[np.isnan(stations.takeoff_height_m)] = -2e4
    order = np.arange(len(takeoff_m))[:, None], np.argsort(takeoff_m)
    flights = np.empty(takeoff_m.shape)
    flights[order] = np.cumsum(np.diff(takeoff_m[order], prepend=-np.inf) > SAME_TAKEOFF_M, axis=1)
    same: Floats = (flights[:, :, None] == flights[:, None]).astype(np.float64)
    return same


def _correlations(cameras: Floats, same_takeoff: Floats, same_ground: Floats) -> Floats:
    """(things, causes, looks, looks)."""
    near = np.exp(-np.linalg.norm(cameras[:, :, None] - cameras[:, None], axis=3) / FADING_M)
    alone = np.eye(cameras.shape[1])
    correlations = np.tile(alone, (len(cameras), len(Cause), 1, 1))
    for cause, lasting in LASTING_SHARE.items():
        correlations[:, cause] = lasting + (1 - lasting - FRESH_SHARE) * near + FRESH_SHARE * alone
    correlations[:, Cause.ALTITUDE] *= same_takeoff
    correlations[:, Cause.GROUND] = same_ground
    return correlations
