"""QGroundControl's `.plan`."""

import json
from collections.abc import Iterator
from typing import Any

from sweep_core.formats.missions.contents import MissionFile, jumping_to
from sweep_core.records.mission import AltitudeFrame, Command, Mission, MissionItem, plain_frame

_ANY_FIRMWARE, _QUADROTOR = 0, 2
_POLYGONS = {True: Command.FENCE_INCLUSION_VERTEX, False: Command.FENCE_EXCLUSION_VERTEX}
_CIRCLES = {True: Command.FENCE_INCLUSION_CIRCLE, False: Command.FENCE_EXCLUSION_CIRCLE}


def read_plan(data: bytes) -> MissionFile:
    plan = json.loads(data)
    if plan["fileType"] != "Plan":
        raise ValueError(f"its fileType is {plan['fileType']!r:.40}, not 'Plan'")
    entries, unexpanded = [], []
    for entry in plan["mission"]["items"]:
        if entry["type"] == "SimpleItem":
            entries.append(entry)
        elif stored := entry.get("TransectStyleComplexItem", {}).get("Items"):
            entries += stored
        else:
            unexpanded.append(str(entry["complexItemType"]))
    numbers = {entry.get("doJumpId"): number for number, entry in enumerate(entries, 1)}
    items = tuple(
        jumping_to(item, numbers[item.params[0]]) if item.command == Command.JUMP else item
        for item in map(_item, entries)
    )
    home = None
    if position := plan["mission"].get("plannedHomePosition"):
        home = _at(Command.WAYPOINT, position, alt_m=position[2] or 0)
    mission = Mission(home=home, items=items, fence=tuple(_fence(plan.get("geoFence", {}))))
    return MissionFile(
        mission, len(items), len(plan.get("rallyPoints", {}).get("points", [])), tuple(unexpanded)
    )


def write_plan(mission: Mission) -> bytes:
    home = next(item for item in (mission.home, *mission.items) if item and item.has_position)
    speed_m_s = mission.speed_m_s or 5
    plan = {
        "fileType": "Plan",
        "version": 1,
        "groundStation": "Skysweep",
        "mission": {
            "version": 2,
            "firmwareType": _ANY_FIRMWARE,
            "vehicleType": _QUADROTOR,
            "cruiseSpeed": speed_m_s,
            "hoverSpeed": speed_m_s,
            "plannedHomePosition": [home.lat, home.lon, home.alt_m],
            "items": [
                {
                    "type": "SimpleItem",
                    "doJumpId": number,
                    "command": item.command,
                    "frame": item.frame,
                    "autoContinue": item.auto_continue,
                    "params": [*item.params, item.lat, item.lon, item.alt_m],
                }
                for number, item in enumerate(mission.items, 1)
            ],
        },
        "geoFence": {
            "version": 2,
            "polygons": [
                {"version": 1, "inclusion": inclusion, "polygon": vertices}
                for inclusion, vertices in mission.fence_polygons()
            ],
            "circles": [
                {
                    "version": 1,
                    "inclusion": item.command == _CIRCLES[True],
                    "circle": {"center": [item.lat, item.lon], "radius": item.params[0]},
                }
                for item in mission.fence
                if item.command in _CIRCLES.values()
            ],
        },
        "rallyPoints": {"version": 2, "points": []},
    }
    return json.dumps(plan, indent=2).encode() + b"\n"


def _item(entry: Any) -> MissionItem:
    # Older plans keep the position apart from the first four parameters.
    *params, lat, lon, alt_m = entry["params"] + entry.get("coordinate", [])
    return MissionItem(
        command=entry["command"],
        frame=plain_frame(entry["frame"]),
        params=tuple(params),
        lat=lat or 0,
        lon=lon or 0,
        alt_m=alt_m or 0,
        auto_continue=entry.get("autoContinue", True),
    )


def _fence(fence: Any) -> Iterator[MissionItem]:
    polygons = [{"inclusion": True, "polygon": fence.get("polygon", [])}, *fence.get("polygons", [])]
    for entry in polygons:
        for vertex in entry["polygon"]:
            yield _at(_POLYGONS[entry["inclusion"]], vertex, first=len(entry["polygon"]))
    for entry in fence.get("circles", []):
        yield _at(_CIRCLES[entry["inclusion"]], entry["circle"]["center"], first=entry["circle"]["radius"])


def _at(command: Command, lat_lon: Any, first: float = 0, alt_m: float = 0) -> MissionItem:
    frame, params = AltitudeFrame.SEA_LEVEL, (first, 0, 0, 0)
    return MissionItem(
        command=command, frame=frame, params=params, lat=lat_lon[0], lon=lat_lon[1], alt_m=alt_m
    )
