"""A mission from another ground station, as a plan of one sortie."""

import numpy as np

from sweep_core.errors import InputError
from sweep_core.formats.missions.contents import MissionFile
from sweep_core.geo.geodesy import distance_m
from sweep_core.search.planning.request import FlightPlan, Sortie

_USUAL_SPEED_M_S = 5.0
"""What ArduPilot and PX4 fly a multirotor at, or slower, where the mission does not say."""


def plan_of(file: MissionFile) -> FlightPlan:
    """Its time leaves out turns, climbs and waits."""
    if file.unexpanded:
        raise InputError(
            f"the mission's {file.unexpanded[0]} has no waypoints in the file, so it is not whole"
        )
    mission = file.mission
    places = [(item.lat, item.lon) for item in mission.items if item.has_position]
    if not places:
        raise InputError("the mission has no waypoint")
    lat, lon = np.array([*places, places[0]]).T
    length_m = float(distance_m(lat[:-1], lon[:-1], lat[1:], lon[1:]).sum())
    sortie = Sortie(
        aircraft=1,
        mission=mission,
        duration_s=length_m / (mission.speed_m_s or _USUAL_SPEED_M_S),
        distance_m=length_m,
    )
    warnings = ["it was planned elsewhere, so its obstacles, ceiling and battery are not known here"]
    if file.rally_points:
        warnings.append("its rally points are left out")
    return FlightPlan(sorties=(sortie,), warnings=tuple(warnings))
