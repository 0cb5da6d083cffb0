"""Whether a mission, and the autopilot's straight return from any point of it, is clear."""

from collections.abc import Sequence

import numpy as np
import shapely

from sweep_core.geo.geodesy import Floats
from sweep_core.geo.terrain import Terrain
from sweep_core.records.area import Shape
from sweep_core.records.mission import AltitudeFrame, Command, MissionItem
from sweep_core.search.planning.plane import MAX_REACH_M, Plane

TERRAIN_CLEARANCE_M = 10.0
_STEP_M = 15.0
_MOST_STEPS = 600
_LANDING_GROUND_M = 30.0
_ITEMS_LISTED = 8

Place = tuple[float, float, float]
"""Latitude, longitude and metres above sea level."""


def flight_faults(
    items: Sequence[MissionItem],
    home: Place,
    return_height_m: float,
    no_fly: Sequence[Shape] = (),
    terrain: Terrain | None = None,
    start: Place | None = None,
) -> list[str]:
    """Empty if all is clear. With no terrain, only zones are checked. It begins at `start` or home.

    Holes in the `no_fly` shapes may be flown in. Home's height on the terrain model stands for the height
    that the aircraft gives it, which keeps GPS error and a difference of datum out of the clearances.
    """
    plane = Plane(*home[:2])
    numbers, path = _path(items, home, start, plane, terrain)
    if far := [
        n for n, point in zip(numbers, path, strict=True) if not np.hypot(*point[:2]) <= 2 * MAX_REACH_M
    ]:
        return [f"{_items(far)} is more than {2 * MAX_REACH_M // 1000} km from home"]
    faults: dict[str, list[int]] = {}
    zones = [(shape.name, plane.surfaces([shape])) for shape in no_fly]
    for number, first, second in zip(numbers[1:], path[:-1], path[1:], strict=True):
        leg = shapely.multipoints([first[:2], second[:2]]).convex_hull
        returns = shapely.multipoints([first[:2], second[:2], (0, 0)]).convex_hull
        found = []
        for name, zone in zones:
            called = f"the no-fly zone {name!r}" if name else "a no-fly zone"
            if zone.intersects(leg):
                found.append(f"the leg to {{}} enters {called}")
            elif zone.intersects(returns):
                found.append(f"a return from the leg to {{}} would cross {called}")
        if terrain is not None:
            found += _terrain_faults(first, second, return_height_m, plane, terrain)
        for fault in dict.fromkeys(found):
            faults.setdefault(fault, []).append(number)
    return [fault.replace("{}", _items(numbers), 1) for fault, numbers in faults.items()]


def _path(
    items: Sequence[MissionItem], home: Place, start: Place | None, plane: Plane, terrain: Terrain | None
) -> tuple[list[int], Floats]:
    """Item numbers, and rows of east, north and height above home. NaN is a height that cannot be known."""
    lat, lon, alt_amsl_m = start or home
    numbers, rows = [0], [(lon, lat, alt_amsl_m - home[2])]
    for number, item in enumerate(items, 1):
        if item.command == Command.TAKEOFF:
            lon, lat = rows[-1][:2]  # A multirotor climbs where it stands, wherever the item is.
        elif item.has_position:
            lon, lat = item.lon, item.lat
        else:
            continue
        height_m = item.alt_m - home[2] * (item.frame == AltitudeFrame.SEA_LEVEL)
        if item.command == Command.LAND:
            height_m = rows[-1][2]
        elif item.frame == AltitudeFrame.TERRAIN and terrain is not None:
            height_m += float(terrain.heights(lat, lon) - terrain.heights(*home[:2]))
        numbers.append(number)
        rows.append((lon, lat, height_m))
    table = np.array(rows)
    points = plane.points(table[:, :2])
    points[plane.distances_m(table[:, :2]) > 2 * MAX_REACH_M] = np.inf
    return numbers, np.column_stack([points, table[:, 2]])


def _terrain_faults(
    first: Floats, second: Floats, return_height_m: float, plane: Plane, terrain: Terrain
) -> list[str]:
    def steps(distance_m: float) -> int:
        return min(int(distance_m / _STEP_M) + 2, _MOST_STEPS)

    leg = np.linspace(first, second, steps(float(np.hypot(*(second - first)[:2]))))
    # Each row is the way home from one point of the leg, which is the row's first.
    ways = leg[:, None, :2] * np.linspace(1, 0, steps(np.hypot(*leg[:, :2].T).max()))[:, None]
    ground_m = terrain.heights(*plane.lat_lon(ways)) - terrain.heights(plane.lat, plane.lon)
    faults = []
    if np.isnan(ground_m).any() or np.isnan(leg).any():
        faults.append("the terrain is unknown on or back from the leg to {}")
    airborne = np.hypot(*leg[:, :2].T) > _LANDING_GROUND_M
    if (airborne & (leg[:, 2] < ground_m[:, 0] + TERRAIN_CLEARANCE_M)).any():
        faults.append(f"the leg to {{}} comes within {TERRAIN_CLEARANCE_M:g} m of the ground")
    elif (np.maximum(leg[:, 2:], return_height_m) < ground_m + TERRAIN_CLEARANCE_M).any():
        faults.append(
            f"a return from the leg to {{}} would come within {TERRAIN_CLEARANCE_M:g} m of the ground: "
            f"the return height of {return_height_m:g} m is too low"
        )
    return faults


def _items(numbers: list[int]) -> str:
    more = f" and {len(numbers) - _ITEMS_LISTED} more" if len(numbers) > _ITEMS_LISTED else ""
    return f"item{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:_ITEMS_LISTED]))}{more}"
