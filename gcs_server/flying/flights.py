"""An operator's orders to the autopilots on the radio. No order is stored, queued or repeated."""

import logging
import time
from collections.abc import Collection
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AwareDatetime, Field

from gcs_server.access.roles import User
from gcs_server.errors import Conflict, NotFound
from gcs_server.fleet.fleet import Fleet
from gcs_server.flying.heard import HEARD, Choice, Heard, VehicleRow
from gcs_server.flying.preflight import Check, agent_checks, route_checks, sortie_checks, vehicle_checks
from gcs_server.hits.review import current_hit
from gcs_server.incidents.log import record
from gcs_server.missions.plans import Flyable, Plans
from gcs_server.schema import Schema
from gcs_server.storage.database import UNAVAILABLE
from gcs_server.storage.tables import Incident, now
from sweep_core.errors import SkysweepError
from sweep_core.geo.terrain import prepared_at
from sweep_core.records.base import Id
from sweep_core.records.mission import AltitudeFrame, Command, MissionItem
from sweep_core.search.planning.request import Envelope, Route

if TYPE_CHECKING:
    from sweep_core.link.codec import Message
    from sweep_core.link.transport import MavlinkLink

ORDER_LIFE = timedelta(seconds=15)
LEAST_HEIGHT_TO_LOOK_M = 10
_logger = logging.getLogger(__name__)


class Order(Schema):
    command: Literal["upload", "launch", "pause", "resume", "return", "look"]
    confirmed_at: AwareDatetime
    """By the station's clock. An order that the network has held up is refused."""
    incident_id: Id | None = None
    """Whose log it goes in."""
    choice: Choice | None = None
    accepted: Annotated[list[str], Field(max_length=10)] = Field(default_factory=list)
    """The text of each risky check that the operator has accepted."""
    hit_id: Id | None = None


class Flights:
    def __init__(self, plans: Plans, fleet: Fleet) -> None:
        self._plans, self._fleet = plans, fleet
        self._link: MavlinkLink | None = None
        self._heard: dict[int, Heard] = {}

    def attach(self, link: "MavlinkLink") -> None:
        self._link = link
        link.subscribe(self._hear, *HEARD)

    def vehicles(self) -> list[VehicleRow]:
        return [row for _, heard in sorted(self._heard.copy().items()) if (row := heard.row())]

    def preflight(self, system: int, choice: Choice) -> list[Check]:
        heard, sortie = self._find(system), self._plans.sortie(choice.plan_id, choice.sortie)
        aircraft = next((one for one in self._fleet.all() if one.id == choice.aircraft_id), None)
        if choice.aircraft_id and not aircraft:
            raise NotFound("there is no such aircraft")
        no_fly = self._plans.no_fly(sortie.incident_id)
        heard.await_reports()
        aloft = {
            number: other.flying
            for number, other in self._heard.copy().items()
            if number != system and other.vehicle.state and other.vehicle.state.armed
        }
        now_s = time.monotonic()
        return [
            *vehicle_checks(heard.telemetry, sortie, now_s),
            *route_checks(heard.telemetry, Route(sortie.mission.items, sortie.envelope), no_fly, now_s),
            *sortie_checks(sortie, heard.vehicle.wait_until_heard().firmware == "plane", aloft),
            *agent_checks(aircraft, sortie.incident_id),
        ]

    def obey(self, system: int, order: Order, by: User) -> None:
        heard = self._find(system)
        outcome = "it failed"
        try:
            if order.command in ("pause", "return"):  # Nothing is checked or stored before these.
                heard.stops += 1
                (heard.vehicle.pause if order.command == "pause" else heard.vehicle.return_home)()
                outcome = "done"
            else:
                _require_fresh(order)
                outcome = self._checked(system, heard, order)
        except SkysweepError as error:
            outcome = f"refused: {error}"
            raise Conflict(str(error)) from None
        finally:
            self._log(order, by, f"ordered vehicle {system} to {order.command} ({outcome})")

    def _checked(self, system: int, heard: Heard, order: Order) -> str:
        if order.command == "resume":
            return self._resume(heard, order)
        if order.command == "look":
            return self._look(heard, order)
        if not order.choice:
            raise Conflict("choose a sortie first")
        before, sortie = heard.moment, self._plans.sortie(order.choice.plan_id, order.choice.sortie)
        if heard.vehicle.wait_until_heard().armed:
            raise Conflict("the aircraft is armed: land it first")
        if order.command == "upload":
            return _upload(heard, sortie, order.choice)
        risks = _require(self.preflight(system, order.choice), order.accepted)
        if heard.uploaded != order.choice:
            raise Conflict("that sortie is not known to be on board: upload it first")
        _require_still_meant(heard, before, order)
        heard.vehicle.launch()
        heard.uploaded, heard.items = None, sortie.mission.items
        heard.flying, heard.risk_accepted = sortie, bool(risks)
        return "; accepting that ".join([sortie.name, *risks])

    def _resume(self, heard: Heard, order: Order) -> str:
        """It flies straight to its next item, which after a detour is a leg that nobody has planned."""
        before, state = heard.moment, heard.vehicle.wait_until_heard()
        if not state.armed:
            raise Conflict("the aircraft is not armed, so there is no flight to resume")
        heard.await_reports("MISSION_CURRENT")
        incident_id = heard.flying.incident_id if heard.flying else order.incident_id
        no_fly = self._plans.no_fly(incident_id) if incident_id else []
        here = heard.telemetry.position(time.monotonic())
        if heard.flying or no_fly or (here and prepared_at(*here[:2])):
            items = heard.items = heard.items or tuple(heard.vehicle.download_mission())
            heard.await_reports("MISSION_CURRENT")
            now_s = time.monotonic()
            here, current = heard.telemetry.position(now_s), heard.telemetry.fresh("MISSION_CURRENT", now_s)
            if not here or not current:
                raise Conflict("the aircraft has not reported where it is and which item is next")
            # ArduPilot's item 0 is home.
            route = Route(items, _envelope(heard), here, max(current.seq + (not state.is_ardupilot), 1))
            legs, _ = route_checks(heard.telemetry, route, no_fly, now_s)
            _require([legs])
        _require_still_meant(heard, before, order)
        heard.vehicle.resume()
        return "done"

    def _look(self, heard: Heard, order: Order) -> str:
        """At the height that it has now."""
        before = heard.moment
        with self._plans.database.read() as session:
            hit = current_hit(session, order.hit_id or "")
        if hit.lat is None or hit.lon is None:
            raise Conflict(f"{hit.name} has no position")
        heard.await_reports()
        now_s = time.monotonic()
        here, home = heard.telemetry.position(now_s), heard.telemetry.home(now_s)
        if not (
            here
            and home
            and heard.vehicle.wait_until_heard().armed
            and here[2] - home[2] >= LEAST_HEIGHT_TO_LOOK_M
        ):
            raise Conflict(
                f"the aircraft must be known to be flying, {LEAST_HEIGHT_TO_LOOK_M} m or more above home"
            )
        goal = MissionItem(
            command=Command.WAYPOINT, frame=AltitudeFrame.SEA_LEVEL, lat=hit.lat, lon=hit.lon, alt_m=here[2]
        )
        incident_ids = {hit.incident_id, heard.flying.incident_id if heard.flying else hit.incident_id}
        no_fly = [zone for incident_id in incident_ids for zone in self._plans.no_fly(incident_id)]
        checks = route_checks(heard.telemetry, Route([goal], _envelope(heard), here), no_fly, now_s)
        _require(checks, [check.text for check in checks if heard.risk_accepted])
        _require_still_meant(heard, before, order)
        heard.vehicle.go_to(hit.lat, hit.lon, here[2])
        return f"at {hit.name}"

    def _hear(self, message: "Message") -> None:
        from sweep_core.link.autopilot import is_autopilot_heartbeat
        from sweep_core.link.codec import mavlink
        from sweep_core.link.vehicle import Vehicle

        system = message.get_srcSystem()
        if not self._link or message.get_srcComponent() != mavlink.MAV_COMP_ID_AUTOPILOT1:
            return
        if system in self._heard:
            self._heard[system].feed(message)
        elif is_autopilot_heartbeat(message):
            first = Heard(self._link, Vehicle(self._link, system))
            first.feed(message)
            self._heard[system] = first

    def _find(self, system: int) -> Heard:
        if system not in self._heard:
            raise NotFound(
                f"vehicle {system} has not been heard"
                if self._link
                else "the station has no radio: see --mavlink"
            )
        return self._heard[system]

    def _log(self, order: Order, by: User, text: str) -> None:
        try:
            with self._plans.database.write() as session:
                incident = session.get(Incident, order.incident_id) if order.incident_id else None
                record(session, incident.id if incident else None, by, "flight", text)
        except UNAVAILABLE:  # The operator must still learn what the aircraft did.
            _logger.exception("not logged: %s %s", by.name, text)


def _upload(heard: Heard, sortie: Flyable, choice: Choice) -> str:
    heard.uploaded = None
    if sortie.mission.fence:
        heard.vehicle.upload_fence(sortie.mission.fence)
    heard.vehicle.upload_mission(sortie.mission.items)
    heard.uploaded = choice
    return sortie.name


def _envelope(heard: Heard) -> Envelope:
    return heard.flying.envelope if heard.flying else Envelope()


def _require_fresh(order: Order) -> None:
    if abs(now() - order.confirmed_at) > ORDER_LIFE:
        raise Conflict("the order took too long to reach the aircraft: give it again")


def _require_still_meant(heard: Heard, before: tuple[object, int], order: Order) -> None:
    """Checks take time, in which the pilot may have taken over or somebody walked up to the aircraft."""
    if heard.moment != before:
        raise Conflict("somebody changed the aircraft's mode while the order was being checked")
    _require_fresh(order)


def _require(checks: Collection[Check], accepted: Collection[str] = ()) -> list[str]:
    """Returns the risks that were accepted."""
    if stopping := [
        f"{check.name}: {check.text}"
        for check in checks
        if check.result == "failed" or (check.result == "risky" and check.text not in accepted)
    ]:
        raise Conflict("; ".join(stopping))
    return [check.text for check in checks if check.result == "risky"]
