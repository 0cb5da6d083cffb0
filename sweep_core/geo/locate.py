"""From pixels to rays, and from rays to positions with a 90% radius."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import ArrayLike

from sweep_core.geo.casting import MIN_HEIGHT_M, Stations
from sweep_core.geo.error_model import Cast, radius_90_m
from sweep_core.geo.fusing import fuse
from sweep_core.geo.geodesy import distance_m
from sweep_core.geo.lens import direction_sigma_deg, undistort
from sweep_core.geo.terrain import Terrain
from sweep_core.records.camera import Camera
from sweep_core.records.pose import Pose
from sweep_core.records.sighting import Look, Position, Ray, Sighting

MAX_FUSED_RAYS = 64
RAYS_FUSED_AT_ONCE = 2048
MAX_RADIUS_M = 20_000.0
MIN_MOVE_M = 0.5
NO_RAYS = "no line of sight was recorded"


def rays_through(camera: Camera, pose: Pose, pixels: ArrayLike) -> list[Ray]:
    directions = undistort(camera, pixels)
    sigmas = direction_sigma_deg(camera, directions)
    return [
        Ray(pose=pose, right=right, down=down, lens_sigma_deg=sigma)
        for (right, down), sigma in zip(directions.tolist(), sigmas.tolist(), strict=True)
    ]


def locate(rays: Sequence[Ray], terrain: Terrain | None = None) -> list[Position | str]:
    """Each ray's own position, or the reason why it has none."""
    return _own_places(Cast.of(rays, terrain), list(range(len(rays)))) if rays else []


def locate_point(rays: Sequence[Ray], terrain: Terrain | None = None) -> Position | str:
    """The best position for one thing from several looks at it."""
    return locate_things([rays], terrain)[0]


def locate_things(things: Sequence[Sequence[Ray]], terrain: Terrain | None = None) -> list[Position | str]:
    """`locate_point` for each, many times quicker than one by one."""
    return [place for place, _ in _places_of(things, terrain)]


def placed_again(sightings: Sequence[Sighting], terrain: Terrain) -> list[Sighting | None]:
    """Each sighting on terrain that came after it, or None where that has nothing to add."""
    things = [rays_of(sighting.looks) for sighting in sightings]
    moved: dict[int, Position] = {}
    coarser: dict[int, Position] = {}
    for row, (new, on_terrain) in enumerate(_places_of(things, terrain)):
        old = sightings[row].position
        if on_terrain and isinstance(new, Position) and not (old and _same(old, new)):
            moved[row] = new
            if old and new.radius_m > old.radius_m:
                coarser[row] = old
    # The aircraft may have had finer terrain than this.
    for (row, old), level in zip(
        coarser.items(), locate_things([things[row] for row in coarser]), strict=True
    ):
        if not _same(old, level):
            del moved[row]
    return [placed(one, moved[row]) if row in moved else None for row, one in enumerate(sightings)]


def rays_of(looks: Sequence[Look]) -> list[Ray]:
    return [look.ray for look in looks if look.ray]


def placed(sighting: Sighting, place: Position | str) -> Sighting:
    position, reason = (None, place) if isinstance(place, str) else (place, None)
    return sighting.model_copy(update={"position": position, "unlocated_reason": reason})


def triangulated(rays: Sequence[Ray], positions: Sequence[Position]) -> Position | None:
    """One position for looks that were each put on level ground. None if terrain placed any of them."""
    if len(rays) < 2 or not all(map(_same, positions, locate(rays))):
        return None
    return position if isinstance(position := locate_point(rays), Position) else None


def _same(first: Position, second: Position | str) -> bool:
    if isinstance(second, str):
        return False
    apart_m = float(distance_m(first.lat, first.lon, second.lat, second.lon))
    return apart_m + abs(first.radius_m - second.radius_m) < MIN_MOVE_M


def _places_of(things: Sequence[Sequence[Ray]], terrain: Terrain | None) -> list[tuple[Position | str, bool]]:
    """Each thing's place, and whether any of its rays met the terrain."""
    things = [_thinned(rays) for rays in things]
    if not any(things):
        return [(NO_RAYS, False)] * len(things)
    cast = Cast.of([ray for rays in things for ray in rays], terrain)
    spans = [range(*ends) for ends in pairwise(accumulate(map(len, things), initial=0))]
    usable = (np.abs(cast.shifts).max(axis=(1, 2)) < MAX_RADIUS_M).tolist()
    on_terrain = cast.landings.on_terrain.tolist()

    lone = {thing: span[0] for thing, span in enumerate(spans) if len(span) == 1}
    places = dict(zip(lone, _own_places(cast, list(lone.values())), strict=True)) if lone else {}
    alike: defaultdict[tuple[int, bool], dict[int, list[int]]] = defaultdict(dict)
    for thing, span in enumerate(spans):
        if len(span) > 1 and (rows := [row for row in span if usable[row]]):
            alike[len(rows), any(on_terrain[row] for row in rows)][thing] = rows
        elif len(span) != 1:
            places[thing] = _no_ground(cast.stations, span[0]) if span else NO_RAYS
    for (looks, _), members in alike.items():
        table, step = np.array(list(members.values())), RAYS_FUSED_AT_ONCE // looks
        fused = np.vstack([fuse(cast, table[first : first + step]) for first in range(0, len(table), step)])
        places.update(zip(members, (_position(*row) for row in fused.tolist()), strict=True))
    return [(places[thing], any(on_terrain[row] for row in span)) for thing, span in enumerate(spans)]


def _thinned(rays: Sequence[Ray]) -> Sequence[Ray]:
    if len(rays) <= MAX_FUSED_RAYS:
        return rays
    return [rays[index] for index in np.linspace(0, len(rays) - 1, MAX_FUSED_RAYS).astype(int)]


def _own_places(cast: Cast, rows: list[int]) -> list[Position | str]:
    landings = cast.landings
    radii = radius_90_m(np.einsum("nci,ncj->nij", cast.shifts, cast.shifts))
    numbers = np.column_stack([landings.lat, landings.lon, landings.alt_amsl_m, radii])[rows].tolist()
    return [
        _position(*own) if own[3] < MAX_RADIUS_M else _no_ground(cast.stations, row)
        for row, own in zip(rows, numbers, strict=True)
    ]


def _position(lat: float, lon: float, alt_m: float, radius_m: float) -> Position:
    return Position(lat=lat, lon=lon, alt_amsl_m=alt_m if math.isfinite(alt_m) else None, radius_m=radius_m)


def _no_ground(stations: Stations, index: int) -> str:
    if stations.level_height_m[index] < MIN_HEIGHT_M and np.isnan(stations.cell_m[index]):
        return "the aircraft was no higher than its take-off point: give a terrain model"
    return "the line of sight is too near the horizon, or above it"
