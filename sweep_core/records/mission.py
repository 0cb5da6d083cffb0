"""Missions and fences, item by item as MAVLink carries them."""

from enum import IntEnum

from pydantic import Field

from sweep_core.records.base import Record


class Command(IntEnum):
    """The MAV_CMD values that Skysweep plans with. An item may hold any other."""

    WAYPOINT = 16
    LOITER_TIME = 19
    RETURN_TO_LAUNCH = 20
    LAND = 21
    TAKEOFF = 22
    JUMP = 177
    """In a `Mission`, its first parameter counts items from 1."""
    CHANGE_SPEED = 178
    TRIGGER_BY_DISTANCE = 206
    GIMBAL_PITCH_YAW = 1000
    FENCE_INCLUSION_VERTEX = 5001
    FENCE_EXCLUSION_VERTEX = 5002
    FENCE_INCLUSION_CIRCLE = 5003
    FENCE_EXCLUSION_CIRCLE = 5004


class AltitudeFrame(IntEnum):
    """MAV_FRAME: what an item's altitude is measured from."""

    SEA_LEVEL = 0
    NO_POSITION = 2
    HOME = 3
    TERRAIN = 10


_INT_FRAME_TWINS = {5: AltitudeFrame.SEA_LEVEL, 6: AltitudeFrame.HOME, 11: AltitudeFrame.TERRAIN}


def plain_frame(frame: int) -> int:
    """MAVLink has two numbers for each global frame, and autopilots answer with either."""
    return _INT_FRAME_TWINS.get(frame, frame)


class MissionItem(Record):
    """In the frame NO_POSITION, `lat`, `lon` and `alt_m` are just parameters 5 to 7."""

    command: int = Field(ge=0, le=65535)
    frame: int = Field(default=AltitudeFrame.HOME, ge=0, le=255)
    params: tuple[float | None, float | None, float | None, float | None] = (0, 0, 0, 0)
    """None is MAVLink's NaN, which asks for the default."""
    lat: float = 0
    lon: float = 0
    alt_m: float = 0
    auto_continue: bool = True

    @property
    def has_position(self) -> bool:
        """0,0 means "where the aircraft is", and commands past 95 are actions, not places to fly to."""
        flown = self.command <= 95 and self.command != Command.RETURN_TO_LAUNCH
        return flown and self.frame != AltitudeFrame.NO_POSITION and (self.lat, self.lon) != (0, 0)


class Mission(Record):
    home: MissionItem | None = None
    """Not among `items`. ArduPilot takes it as item 0, and PX4 does without."""
    items: tuple[MissionItem, ...]
    fence: tuple[MissionItem, ...] = ()

    @property
    def speed_m_s(self) -> float | None:
        """The first that the mission sets. Kinds past 1 are rates of climb, and -1 is "no change"."""
        changes = (item.params for item in self.items if item.command == Command.CHANGE_SPEED)
        return next((speed for kind, speed, *_ in changes if (kind or 0) <= 1 and (speed or 0) > 0), None)

    def fence_polygons(self) -> list[tuple[bool, list[tuple[float, float]]]]:
        """For each, whether the aircraft is to stay inside it, and its latitudes and longitudes."""
        inside, outside = Command.FENCE_INCLUSION_VERTEX, Command.FENCE_EXCLUSION_VERTEX
        vertices = [item for item in self.fence if item.command in (inside, outside)]
        polygons, start = [], 0
        while start < len(vertices):
            end = start + max(int(vertices[start].params[0] or 0), 1)
            polygons.append(
                (vertices[start].command == inside, [(item.lat, item.lon) for item in vertices[start:end]])
            )
            start = end
        return polygons
