"""A planned flight as mission items."""

import numpy as np
from shapely.geometry.base import BaseGeometry

from sweep_core.geo.geodesy import Floats
from sweep_core.records.mission import AltitudeFrame, Command, Mission, MissionItem
from sweep_core.search.planning.plane import Plane, polygons_of
from sweep_core.search.planning.sorties import Flight

_GROUND_SPEED = 1
_FENCE_SMOOTHING_M = 1.0


def mission_of(
    flight: Flight,
    plane: Plane,
    frame: AltitudeFrame,
    raised_m: float,
    speed_m_s: float,
    photo_spacing_m: float,
) -> Mission:
    """It flies its own way home, since an autopilot's return is a straight line through anything."""
    datum_m = flight.home_ground_m if frame == AltitudeFrame.HOME else 0

    def waypoints(path: Floats, command: Command = Command.WAYPOINT) -> list[MissionItem]:
        rows = np.column_stack([*plane.lat_lon(path), path[:, 2] - datum_m + raised_m]).tolist()
        params = (0, 0, 0, None)  # A heading of 0 would make PX4 face north all the way.
        return [
            MissionItem(
                command=command,
                frame=frame,
                params=params,
                lat=round(lat, 7),
                lon=round(lon, 7),
                alt_m=round(alt_m, 2),
            )
            for lat, lon, alt_m in rows
        ]

    (takeoff,) = waypoints(flight.outward[:1], Command.TAKEOFF)
    items = (
        takeoff,
        _action(Command.CHANGE_SPEED, _GROUND_SPEED, speed_m_s, -1),
        _action(Command.GIMBAL_PITCH_YAW, -90),
        *waypoints(flight.outward[1:]),
        _action(Command.TRIGGER_BY_DISTANCE, round(photo_spacing_m, 1), 0, 1),
        *waypoints(flight.search[1:]),
        _action(Command.TRIGGER_BY_DISTANCE, 0),
        *waypoints(flight.homeward[1:]),
        _action(Command.RETURN_TO_LAUNCH),
    )
    home = MissionItem(
        command=Command.WAYPOINT,
        frame=AltitudeFrame.SEA_LEVEL,
        lat=takeoff.lat,
        lon=takeoff.lon,
        alt_m=round(flight.home_ground_m, 2),
    )
    return Mission(home=home, items=items)


def fence_of(zones: BaseGeometry, plane: Plane, flown: BaseGeometry) -> tuple[MissionItem, ...]:
    """A fence has no holes, so a zone that surrounds the flight becomes a fence to stay inside."""
    items = []
    for zone in polygons_of(zones.simplify(_FENCE_SMOOTHING_M)):
        around = [ring for ring in zone.interiors if type(zone)(ring).intersects(flown)]
        command = Command.FENCE_INCLUSION_VERTEX if around else Command.FENCE_EXCLUSION_VERTEX
        lats, lons = plane.lat_lon(np.array((around[0] if around else zone.exterior).coords)[:-1])
        items += [
            MissionItem(
                command=command,
                frame=AltitudeFrame.SEA_LEVEL,
                params=(len(lats), 0, 0, 0),
                lat=round(lat, 7),
                lon=round(lon, 7),
            )
            for lat, lon in zip(lats.tolist(), lons.tolist(), strict=True)
        ]
    return tuple(items)


def _action(command: Command, first: float = 0, second: float = 0, third: float = 0) -> MissionItem:
    return MissionItem(command=command, frame=AltitudeFrame.NO_POSITION, params=(first, second, third, 0))
