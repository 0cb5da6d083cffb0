"""Who did what, and when. Entries are written in the same transaction as the deed."""

from datetime import datetime

from sqlalchemy import ColumnElement, select

from gcs_server.access.roles import User
from gcs_server.schema import Schema
from gcs_server.storage.database import Reading, Writing
from gcs_server.storage.tables import Hit, LogEntry, now


class LogRow(Schema):
    id: int
    hit_id: str | None
    time: datetime
    actor: str
    action: str
    text: str


def record(
    session: Writing, incident_id: str | None, by: User, action: str, text: str, hit_id: str | None = None
) -> None:
    session.add(
        LogEntry(incident_id=incident_id, hit_id=hit_id, time=now(), actor=by.name, action=action, text=text)
    )


def record_on_hit(session: Writing, hit: Hit, by: User, action: str, text: str) -> None:
    hit.change, hit.annotated = session.change, True
    record(session, hit.incident_id, by, action, text, hit.id)


def entries(session: Reading, *conditions: ColumnElement[bool], limit: int | None = None) -> list[LogRow]:
    """Newest first."""
    rows = session.scalars(select(LogEntry).where(*conditions).order_by(LogEntry.id.desc()).limit(limit))
    return [LogRow.model_validate(row) for row in rows]
