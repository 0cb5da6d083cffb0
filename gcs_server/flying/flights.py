"""The autopilots on the radio, and an operator's orders to them. No order is stored, queued or repeated."""

import logging
import time
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

from pydantic import AwareDatetime
from sqlalchemy.exc import OperationalError

from gcs_server.access.roles import User
from gcs_server.errors import Conflict, NotFound
from gcs_server.fleet.fleet import Fleet
from gcs_server.flying.preflight import Check, agent_checks, vehicle_checks, way_home_check
from gcs_server.flying.telemetry import REPORTS, Telemetry
from gcs_server.hits.review import current_hit
from gcs_server.incidents.log import record
from gcs_server.missions.plans import Plans
from gcs_server.schema import Schema
from gcs_server.storage.tables import Incident, now
from sweep_core.link.autopilot import is_autopilot_heartbeat
from sweep_core.link.codec import Message, mavlink
from sweep_core.link.dialogue import VehicleError
from sweep_core.link.transport import MavlinkLink
from sweep_core.link.vehicle import Vehicle
from sweep_core.records.base import Id
from sweep_core.records.mission import AltitudeFrame, Command, MissionItem

ORDER_LIFE = timedelta(seconds=15)
UPLOAD_LIFE_S = 600
ASK_EVERY_S = 2
ANSWER_WAIT_S = 6
LEAST_HEIGHT_TO_LOOK_M = 10
_logger = logging.getLogger(__name__)


class Choice(Schema):
    plan_id: Id
    sortie: int
    aircraft_id: Id | None = None
    """The agent that this autopilot carries."""


class Order(Schema):
    command: Literal["upload", "launch", "pause", "resume", "return", "look"]
    confirmed_at: AwareDatetime
    """By the station's clock. An order that the network has held up is refused."""
    incident_id: Id | None = None
    """Whose log it goes in."""
    choice: Choice | None = None
    hit_id: Id | None = None


class VehicleRow(Schema):
    system: int
    mode: str
    armed: bool
    link_age_s: float
    battery_percent: int | None
    lat: float | None
    lon: float | None
    uploaded: Choice | None
    """What this station has put on board and read back."""


@dataclass
class _Heard:
    vehicle: Vehicle
    telemetry: Telemetry = field(default_factory=Telemetry)
    asked_s: float = -ASK_EVERY_S
    uploaded: Choice | None = None
    uploaded_s: float = 0
    stops: int = 0
    """How often pause or return has been ordered."""


class Flights:
    def __init__(self, plans: Plans, fleet: Fleet) -> None:
        self._plans, self._fleet = plans, fleet
        self._link: MavlinkLink | None = None
        self._heard: dict[int, _Heard] = {}

    def attach(self, link: MavlinkLink) -> None:
        self._link = link
        link.subscribe(self._hear, "HEARTBEAT", "PARAM_VALUE", "MISSION_ACK", *REPORTS)

    def vehicles(self) -> list[VehicleRow]:
        rows, now_s = [], time.monotonic()
        for system, heard in sorted(self._heard.copy().items()):
            if state := heard.vehicle.state:
                self._ask(heard, "SYS_STATUS", "GLOBAL_POSITION_INT")
                lat, lon, _ = heard.telemetry.position(now_s) or (None, None, None)
                rows.append(
                    VehicleRow(
                        system=system,
                        mode=state.mode,
                        armed=state.armed,
                        link_age_s=heard.telemetry.age_s("HEARTBEAT", now_s),
                        battery_percent=heard.telemetry.battery_percent(now_s),
                        lat=lat,
                        lon=lon,
                        uploaded=heard.uploaded if now_s - heard.uploaded_s < UPLOAD_LIFE_S else None,
                    )
                )
        return rows

    def preflight(self, system: int, choice: Choice) -> list[Check]:
        heard, sortie = self._find(system), self._plans.sortie(choice.plan_id, choice.sortie)
        aircraft = next((one for one in self._fleet.all() if one.id == choice.aircraft_id), None)
        if choice.aircraft_id and not aircraft:
            raise NotFound("there is no such aircraft")
        no_fly = self._plans.no_fly(sortie.incident_id)
        self._await_reports(heard)
        return [
            *vehicle_checks(heard.telemetry, sortie, no_fly, time.monotonic()),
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
            elif abs(now() - order.confirmed_at) > ORDER_LIFE:
                raise Conflict("the order took too long to reach the station: give it again")
            else:
                outcome = self._checked(system, heard, order)
        except (Conflict, NotFound, VehicleError) as error:
            outcome = f"refused: {error}"
            raise Conflict(str(error)) from None
        finally:
            self._log(order, by, f"ordered vehicle {system} to {order.command} ({outcome})")

    def _checked(self, system: int, heard: _Heard, order: Order) -> str:
        if order.command == "resume":
            heard.vehicle.resume()
            return "done"
        if order.command == "look":
            return self._look(heard, order.hit_id or "")
        if not order.choice:
            raise Conflict("choose a sortie first")
        before, sortie = _moment(heard), self._plans.sortie(order.choice.plan_id, order.choice.sortie)
        if heard.vehicle.wait_until_heard().armed:
            raise Conflict("the aircraft is armed: land it first")
        if order.command == "upload":
            heard.uploaded = None
            if sortie.mission.fence:
                heard.vehicle.upload_fence(sortie.mission.fence)
            heard.vehicle.upload_mission(sortie.mission.items)
            heard.uploaded, heard.uploaded_s = order.choice, time.monotonic()
            return sortie.name
        _require(self.preflight(system, order.choice))
        if heard.uploaded != order.choice or time.monotonic() - heard.uploaded_s > UPLOAD_LIFE_S:
            raise Conflict("that sortie is not known to be on board: upload it first")
        _require_unchanged(heard, before)
        heard.vehicle.launch()
        heard.uploaded = None
        return sortie.name

    def _look(self, heard: _Heard, hit_id: str) -> str:
        """At the height that it has now."""
        before = _moment(heard)
        with self._plans.database.read() as session:
            hit = current_hit(session, hit_id)
        if hit.lat is None or hit.lon is None:
            raise Conflict(f"{hit.name} has no position")
        self._await_reports(heard)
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
        _require([way_home_check(heard.telemetry, [goal], self._plans.no_fly(hit.incident_id), now_s, here)])
        _require_unchanged(heard, before)
        heard.vehicle.go_to(hit.lat, hit.lon, here[2])
        return f"at {hit.name}"

    def _hear(self, message: Message) -> None:
        system = message.get_srcSystem()
        if not self._link or message.get_srcComponent() != mavlink.MAV_COMP_ID_AUTOPILOT1:
            return
        if is_autopilot_heartbeat(message) and system not in self._heard:
            first = _Heard(Vehicle(self._link, system))
            first.telemetry.feed(message, time.monotonic())
            self._heard[system] = first
        elif heard := self._heard.get(system):
            heard.telemetry.feed(message, time.monotonic())
            if message.get_type() == "MISSION_ACK" and message.target_system != self._link.identity.system:
                heard.uploaded = None  # Another ground station has been at the mission.

    def _find(self, system: int) -> _Heard:
        if system not in self._heard:
            raise NotFound(
                f"vehicle {system} has not been heard"
                if self._link
                else "the station has no radio: see --mavlink"
            )
        return self._heard[system]

    def _ask(self, heard: _Heard, *names: str) -> None:
        now_s = time.monotonic()
        if self._link and heard.vehicle.state and now_s - heard.asked_s >= ASK_EVERY_S:
            heard.asked_s = now_s
            for question in heard.telemetry.questions(heard.vehicle.state.target, names, now_s):
                self._link.send(question)

    def _await_reports(self, heard: _Heard) -> None:
        names, deadline_s = (*REPORTS, "PARAM_VALUE"), time.monotonic() + ANSWER_WAIT_S
        while (now_s := time.monotonic()) < deadline_s and not all(
            heard.telemetry.age_s(name, now_s) < ANSWER_WAIT_S for name in names
        ):
            heard.asked_s = -ASK_EVERY_S
            self._ask(heard, *names)
            time.sleep(0.75)

    def _log(self, order: Order, by: User, text: str) -> None:
        try:
            with self._plans.database.write() as session:
                incident = session.get(Incident, order.incident_id) if order.incident_id else None
                record(session, incident.id if incident else None, by, "flight", text)
        except OperationalError:  # The operator must still learn what the aircraft did.
            _logger.exception("not logged: %s %s", by.name, text)


def _moment(heard: _Heard) -> tuple[object, int]:
    return heard.vehicle.state, heard.stops


def _require_unchanged(heard: _Heard, before: tuple[object, int]) -> None:
    if _moment(heard) != before:
        raise Conflict("somebody changed the aircraft's mode while the order was being checked")


def _require(checks: list[Check]) -> None:
    if failed := [f"{check.name}: {check.text}" for check in checks if check.result == "failed"]:
        raise Conflict("; ".join(failed))
