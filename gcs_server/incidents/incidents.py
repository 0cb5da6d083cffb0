"""Opening, naming and closing incidents."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import func, select, true, update

from gcs_server.access.roles import CONSOLE, User
from gcs_server.errors import Conflict
from gcs_server.incidents.log import record
from gcs_server.schema import Schema
from gcs_server.storage.database import Database, Reading, Writing
from gcs_server.storage.tables import Aircraft, Hit, Incident, now
from sweep_core.records.base import random_id

LONG_QUEUE = 2000
STALE_S_A_LONG_QUEUE = 0.1
_WAITING = select(
    Incident.id,
    select(func.count()).where(Hit.incident_id == Incident.id, Hit.waiting == true()).scalar_subquery(),
)
_IN_ORDER = select(Incident.__table__).order_by(Incident.closed_at.is_not(None), Incident.opened_at.desc())


class IncidentRow(Schema):
    id: str
    name: str
    exercise: bool
    opened_at: datetime
    closed_at: datetime | None
    waiting: int = 0
    """Hits that wait for review."""


class WaitingCounts:
    """Counting takes longer the more there are, so long queues are counted less often."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}
        self._good_until_s = 0.0

    def by_incident(self, session: Reading) -> Mapping[str, int]:
        if time.monotonic() >= self._good_until_s:
            self._counts = dict(session.rows(_WAITING))
            self._good_until_s = (
                time.monotonic() + sum(self._counts.values()) // LONG_QUEUE * STALE_S_A_LONG_QUEUE
            )
        return self._counts


@dataclass(frozen=True)
class Incidents:
    database: Database
    waiting: WaitingCounts = field(default_factory=WaitingCounts)

    def open(self, name: str, exercise: bool = False, move_aircraft: bool = False, by: User = CONSOLE) -> str:
        with self.database.write() as session:
            incident = _open(session, name, exercise, by)
            if move_aircraft:
                fleet = update(Aircraft).where(~Aircraft.local, Aircraft.revoked_at.is_(None))
                session.execute(fleet.values(incident_id=incident.id, reassigned_at=now()))
                record(session, incident.id, by, "aircraft", "moved every aircraft to this incident")
            return incident.id

    def edit(self, incident_id: str, name: str | None, closed: bool | None, by: User) -> None:
        with self.database.write() as session:
            incident = session.find(Incident, incident_id)
            if name and name != incident.name:
                record(session, incident_id, by, "incident", f"renamed {incident.name} to {name}")
                incident.name = name
            if closed is not None and closed != bool(incident.closed_at):
                incident.closed_at = now() if closed else None
                record(
                    session, incident_id, by, "incident", f"{'closed' if closed else 'reopened'} the incident"
                )

    def all(self) -> list[IncidentRow]:
        with self.database.read() as session:
            return incident_rows(session, self.waiting.by_incident(session))

    def ensure_one(self) -> None:
        with self.database.write() as session:
            if not session.scalar(select(Incident.id).limit(1)):
                current_real_incident(session)


def incident_rows(session: Reading, waiting: Mapping[str, int]) -> list[IncidentRow]:
    """Open ones first, then newest first."""
    return [
        IncidentRow.model_validate(row).model_copy(update={"waiting": waiting.get(row.id, 0)})
        for row in session.rows(_IN_ORDER)
    ]


def unclosed_incident(session: Reading, incident_id: str) -> Incident:
    if (incident := session.find(Incident, incident_id)).closed_at:
        raise Conflict(f"{incident.name} is closed: reopen it first")
    return incident


def current_real_incident(session: Writing) -> Incident:
    """Where a sighting goes when nothing says otherwise: never an exercise, and never nowhere."""
    real = select(Incident).where(~Incident.exercise, Incident.closed_at.is_(None))
    newest = session.scalar(real.order_by(Incident.opened_at.desc()).limit(1))
    return newest or _open(session, f"Search {now().astimezone():%Y-%m-%d}", False, CONSOLE)


def _open(session: Writing, name: str, exercise: bool, by: User) -> Incident:
    session.add(incident := Incident(id=random_id(), name=name, exercise=exercise, opened_at=now()))
    session.flush()
    record(
        session, incident.id, by, "incident", f"opened the {'exercise' if exercise else 'incident'} {name}"
    )
    return incident
