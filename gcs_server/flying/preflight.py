"""The list that a launch must pass."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Literal

from gcs_server.fleet.fleet import AircraftRow
from gcs_server.flying.telemetry import Telemetry
from gcs_server.missions.plans import Flyable
from gcs_server.schema import Schema
from gcs_server.storage.tables import now
from sweep_core.geo.terrain import prepared_at
from sweep_core.records.area import Shape
from sweep_core.search.planning.request import Route

Result = Literal["good", "doubtful", "risky", "failed"]
"""What is risky stops an order unless the operator accepts it."""
LINK_LOST_S = 5
LEAST_SATELLITES = 6
BATTERY_PERCENT = (30, 80)
START_AWAY_M = (5000, 500)
"""Beyond the first a check fails, and beyond the second it is doubtful."""
STATUS_FRESH = timedelta(seconds=30)


class Check(Schema):
    name: str
    result: Result
    text: str


def _check(name: str, text: str, failed: bool = False, doubtful: bool = False) -> Check:
    return Check(name=name, result="failed" if failed else "doubtful" if doubtful else "good", text=text)


def vehicle_checks(telemetry: Telemetry, sortie: Flyable, now_s: float) -> list[Check]:
    from sweep_core.geo.geodesy import distance_m

    silent_s = telemetry.age_s("HEARTBEAT", now_s)
    checks = [_check("Link", f"heard {silent_s:.0f} s ago", silent_s > LINK_LOST_S)]

    gps = telemetry.fresh("GPS_RAW_INT", now_s)
    if gps and gps.fix_type >= 3:
        checks.append(
            _check("GPS", f"{gps.satellites_visible} satellites", gps.satellites_visible < LEAST_SATELLITES)
        )
    else:
        checks.append(_check("GPS", "no 3D fix", failed=True))

    if (battery := telemetry.battery_percent(now_s)) is None:
        checks.append(_check("Battery", "the autopilot does not report it", doubtful=True))
    else:
        checks.append(_check("Battery", f"{battery}%", *(battery < limit for limit in BATTERY_PERCENT)))

    start = next(item for item in sortie.mission.items if item.has_position)
    if home := telemetry.home(now_s):
        away_m = float(distance_m(*home[:2], start.lat, start.lon))
        checks.append(
            _check(
                "Home",
                f"{away_m:.0f} m from where the plan starts",
                *(away_m > limit for limit in START_AWAY_M),
            )
        )
    else:
        checks.append(_check("Home", "the autopilot has not reported one", failed=True))
    return checks


def route_checks(
    telemetry: Telemetry, route: Route, no_fly: Sequence[Shape], now_s: float
) -> tuple[Check, Check]:
    """Of the legs, and of the autopilot's own return from them."""
    from sweep_core.search.planning.checks import flight_faults

    home, height_m = telemetry.home(now_s), telemetry.return_height_m(now_s)
    if home is None:
        unknown = "they cannot be checked until the aircraft reports its home"
        return _check("Legs", unknown, failed=True), _check("The way home", "unknown", failed=True)
    terrain = prepared_at(*home[:2])
    faults = flight_faults(route, home, height_m or 0, no_fly, terrain)
    legs, low, crossing = (
        "; ".join(fault.text for fault in faults if fault.kind == kind)
        for kind in ("leg", "low return", "return through a zone")
    )
    clear = "clear of no-fly zones" + (" and the terrain" if terrain else ", with no terrain model to check")
    if height_m is None:
        way_home = _check("The way home", "the aircraft has not reported its return height", failed=True)
    elif crossing and not low:
        # No plan can mend this where a zone lies inside the area, so the operator may take it on.
        way_home = Check(name="The way home", result="risky", text=crossing)
    else:
        way_home = _check("The way home", low or f"at {height_m:g} m, {clear}", bool(low), not terrain)
    return _check("Legs", legs or clear, bool(legs), not terrain), way_home


def sortie_checks(sortie: Flyable, is_plane: bool, aloft: Mapping[int, Flyable | None]) -> list[Check]:
    """Only those that apply. `aloft` has the other armed vehicles, and what each was launched on."""
    checks = []
    if is_plane:
        checks.append(_check("Airframe", "plans and checks assume a multirotor", doubtful=True))
    if sortie.mission.fence:
        text = "the upload replaces the aircraft's own, and acts only if the autopilot has it switched on"
        checks.append(_check("Fence", text, doubtful=True))
    for system, flying in aloft.items():
        if not flying or flying.plan_id != sortie.plan_id:
            text = f"vehicle {system} is armed, and this plan does not keep clear of it"
            checks.append(_check("Other aircraft", text, doubtful=True))
        elif flying.layer == sortie.layer:
            text = f"vehicle {system} is flying {flying.name}, at the same height"
            checks.append(_check("Other aircraft", text, failed=True))
    return checks


def agent_checks(aircraft: AircraftRow | None, incident_id: str) -> list[Check]:
    """With no agent named, the flight can still take photos for a scan."""
    if aircraft is None:
        return [_check("Agent", "none, so nothing is searched until the card is", doubtful=True)]
    status = aircraft.status
    if not status or not aircraft.status_at or now() - aircraft.status_at > STATUS_FRESH:
        return [_check("Agent", f"{aircraft.name} is not reporting", failed=True)]
    if aircraft.incident_id != incident_id:
        return [_check("Agent", f"{aircraft.name} flies for another incident", failed=True)]
    age_s, free = status.frame_age_s, status.disk_free_bytes
    return [
        _check("Agent", "; ".join(status.alerts) or "no alerts", doubtful=bool(status.alerts)),
        _check(
            "Camera",
            "no frames" if age_s is None else f"a frame {age_s:.1f} s old",
            age_s is None or age_s > 5,
        ),
        _check("Model", status.model or "not reported", doubtful=not status.model),
        _check(
            "Disk",
            "not reported" if free is None else f"{free / 1e9:.1f} GB free",
            doubtful=(free or 0) < 2e9,
        ),
    ]
