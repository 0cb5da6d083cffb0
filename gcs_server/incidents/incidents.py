"""Opening, naming and closing incidents."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select, update

from gcs_server.access.roles import CONSOLE, User
from gcs_server.incidents.log import record
from gcs_server.schema import Schema
from gcs_server.storage.database import Database, Reading, Writing
from gcs_server.storage.tables import Aircraft, Hit, Incident, now
from sweep_core.records.base import random_id


class IncidentRow(Schema):
    id: str
    name: str
    exercise: bool
    opened_at: datetime
    closed_at: datetime | None
    waiting: int = 0
    """Hits that wait for review."""


@dataclass(frozen=True)
class Incidents:
    database: Database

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
            return incident_rows(session)

    def ensure_one(self) -> None:
        with self.database.write() as session:
            if not session.scalar(select(Incident.id).limit(1)):
                current_real_incident(session)


def incident_rows(session: Reading) -> list[IncidentRow]:
    """Open ones first, then newest first."""
    waiting = select(func.count()).where(Hit.incident_id == Incident.id, Hit.waiting).scalar_subquery()
    order = Incident.closed_at.is_not(None), Incident.opened_at.desc()
    return [
        IncidentRow.model_validate(incident).model_copy(update={"waiting": count})
        for incident, count in session.execute(select(Incident, waiting).order_by(*order))
    ]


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
