from contextlib import ExitStack
from datetime import timedelta

import pytest
from support.sightings import ORIGIN, sighting, square
from support.waiting import until

from gcs_server.access.roles import CONSOLE
from gcs_server.errors import Conflict
from gcs_server.flying.flights import Order
from gcs_server.flying.heard import Choice
from gcs_server.flying.preflight import sortie_checks
from gcs_server.incidents.log import entries
from gcs_server.incidents.zones import NewZone
from gcs_server.missions.plans import PlanSettings
from gcs_server.storage.tables import LogEntry, now
from skysweep.simulator.autopilot import Autopilot
from skysweep.simulator.udp import UdpAutopilot
from sweep_core.link.codec import STATION
from sweep_core.link.transport import MavlinkLink
from sweep_core.records.status import AgentStatus

pytestmark = pytest.mark.timeout(240)


@pytest.fixture(params=["ardupilot", "px4"])
def autopilot(request, station):
    autopilot = Autopilot(*ORIGIN, 500, stack=request.param)
    with ExitStack() as running:
        port = running.enter_context(UdpAutopilot(autopilot, speed=4)).radio_port
        station.flights.attach(running.enter_context(MavlinkLink(f"udpout:127.0.0.1:{port}", STATION)))
        until(station.flights.vehicles)
        yield autopilot


def test_a_sortie_is_checked_uploaded_flown_and_called_home(
    station, incident_id, aircraft, deliver, autopilot
):
    def add_zone(kind, outline):
        return station.zoning.add(incident_id, NewZone(name=kind, kind=kind, outline=outline), CONSOLE).id

    def give(command, ago_s=0, **parts):
        confirmed_at = now() - timedelta(seconds=ago_s)
        station.flights.obey(
            1, Order(command=command, confirmed_at=confirmed_at, incident_id=incident_id, **parts), CONSOLE
        )

    def refused(why, *order, **parts):
        with pytest.raises(Conflict, match=why):
            give(*order, **parts)

    def report(frame_age_s):
        deliver(status=AgentStatus(time=now(), model="m", frame_age_s=frame_age_s, disk_free_bytes=10**10))

    settings = PlanSettings(
        width_px=1280, height_px=720, horizontal_fov_deg=62, person_px=45, obstacle_height_m=5, home=ORIGIN
    )
    plan = station.plans.make(add_zone("search", square(150, 200)), settings, CONSOLE)
    choice = Choice(plan_id=plan.id, sortie=1, aircraft_id=aircraft.aircraft_id)
    near, beyond = deliver(sighting(60, 60, score=0.9), sighting(-300, 0))

    report(0.1)
    checks = {check.name: check.result for check in station.flights.preflight(1, choice)}
    assert {name for name, result in checks.items() if result != "good"} == {"Legs", "The way home"}
    refused("upload it first", "launch", choice=choice)
    give("upload", choice=choice)
    report(None)
    refused("Camera: no frames", "launch", choice=choice)
    report(0.1)
    late_zone = add_zone("no_fly", square(20, 200))
    refused("no-fly zone", "launch", choice=choice)
    station.zoning.remove(late_zone, CONSOLE)
    # A zone that only a straight return would cross stops the launch until the operator takes that on.
    small_zone = add_zone("no_fly", [(lon, lat + 0.0004) for lon, lat in square(3, 25)])
    (risk,) = (check.text for check in station.flights.preflight(1, choice) if check.result == "risky")
    report(0.1)
    refused("a return from .* would cross", "launch", choice=choice, accepted=["something else"])
    refused("took too long", "launch", ago_s=60, choice=choice)
    refused("must be known to be flying", "look", hit_id=near.id)
    autopilot.navigator.prearm_fault = "Compass not calibrated"
    report(0.1)
    refused("Compass not calibrated", "launch", choice=choice, accepted=[risk])
    assert not autopilot.navigator.armed

    autopilot.navigator.prearm_fault = None
    report(0.1)
    give("launch", choice=choice, accepted=[risk])
    until(lambda: abs(autopilot.navigator.airframe.place_m) > 10)
    give("pause", ago_s=60)
    assert station.flights.vehicles()[0].mode != "Auto"
    late_zone = add_zone("no_fly", square(20, 200))
    refused("enters the no-fly zone", "resume")
    station.zoning.remove(late_zone, CONSOLE)
    give("resume")
    station.zoning.remove(small_zone, CONSOLE)  # The aircraft flies on, and may have it in its way by now.
    add_zone("no_fly", square(50, -150))
    refused("no-fly zone", "look", hit_id=beyond.id)
    give("look", hit_id=near.id)
    give("return", ago_s=60)
    assert station.flights.vehicles()[0].mode == "Return"
    with station.database.read() as session:
        logged = [
            entry.text
            for entry in entries(session, LogEntry.action == "flight", LogEntry.incident_id == incident_id)
        ]
    assert (len(logged), logged[0]) == (15, "ordered vehicle 1 to return (done)")
    assert sum(f"accepting that {risk}" in text for text in logged) == 1


def test_two_aircraft_are_not_launched_at_one_height(station, incident_id):
    zone = station.zoning.add(incident_id, NewZone(name="Field", kind="search", outline=square(100)), CONSOLE)
    settings = PlanSettings(
        width_px=1280, height_px=720, horizontal_fov_deg=62, person_px=30, obstacle_height_m=5, aircraft=2
    )
    plan = station.plans.make(zone.id, settings, CONSOLE)
    first, second = (station.plans.sortie(plan.id, number) for number in (1, 2))
    results = [
        [check.result for check in sortie_checks(first, False, {2: other})] for other in (first, second, None)
    ]
    assert results == [["failed"], [], ["doubtful"]]
