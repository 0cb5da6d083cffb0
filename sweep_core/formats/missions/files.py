"""Opens and saves a mission file of any kind."""

from pathlib import Path
from typing import Any

from sweep_core.errors import InputError
from sweep_core.formats.documents import parsing, read_document
from sweep_core.formats.missions.contents import MissionFile
from sweep_core.formats.missions.kml import write_kml
from sweep_core.formats.missions.qgc_plan import read_plan, write_plan
from sweep_core.formats.missions.waypoints import read_waypoints, write_waypoints
from sweep_core.formats.missions.wpml import write_wpml
from sweep_core.geo.geodesy import is_fix
from sweep_core.records.mission import Command, Mission

WRITTEN_SUFFIXES = (".plan", ".waypoints", ".kml", ".kmz")


def is_mission_file(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".txt" and path.is_file():
        with path.open("rb") as file:
            return b"QGC" in file.read(256)
    return suffix in (".plan", ".waypoints")


def read_mission(path: Path) -> MissionFile:
    with parsing(path, "mission"):
        contents = (read_plan if path.suffix.lower() == ".plan" else read_waypoints)(read_document(path))
    mission = contents.mission
    places = [item for item in (mission.home, *mission.items) if item and item.has_position]
    for item in (*places, *mission.fence):
        if not is_fix(item.lat, item.lon):
            raise InputError(f"{path}: {item.lat:g}, {item.lon:g} is not a latitude and longitude")
    return contents


def mission_bytes(mission: Mission, suffix: str, dji_model: str = "m3t") -> bytes:
    writers = {".plan": write_plan, ".waypoints": write_waypoints, ".kml": write_kml}
    if suffix.lower() not in WRITTEN_SUFFIXES:
        raise InputError(f"a mission file ends in {', '.join(WRITTEN_SUFFIXES)}, not {suffix!r}")
    return writers[suffix.lower()](mission) if suffix.lower() in writers else write_wpml(mission, dji_model)


def describe_mission(path: Path) -> dict[str, Any]:
    contents = read_mission(path)
    mission = contents.mission
    rows = [item for item in (mission.home, *mission.items) if item]
    first = next((item for item in rows if item.has_position), None)
    polygons = mission.fence_polygons()
    return {
        "kind": "mission",
        "count": contents.item_count,
        "first": first and first.model_dump(include={"lat", "lon", "alt_m", "command", "frame"}),
        "home": mission.home and mission.home.model_dump(include={"lat", "lon", "alt_m"}),
        "waypoints": sum(item.command == Command.WAYPOINT for item in mission.items),
        "fence_polygons": len(polygons),
        "fence_circles": len(mission.fence) - sum(len(vertices) for _, vertices in polygons),
        "rally_points": contents.rally_points,
        "patterns_without_waypoints": list(contents.unexpanded),
    }
