"""What has changed in an incident since a page last asked."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import Field
from sqlalchemy import func, select

from gcs_server.access.roles import User
from gcs_server.errors import NotFound
from gcs_server.fleet.fleet import AircraftRow, aircraft_rows
from gcs_server.hits.dispatch import TeamRow, team_rows
from gcs_server.hits.listing import HitRow, hit_rows
from gcs_server.imagery.base_maps import MapRow, map_rows
from gcs_server.incidents.incidents import IncidentRow, incident_rows
from gcs_server.incidents.zones import ZoneRow, zone_rows
from gcs_server.schema import Schema
from gcs_server.storage import tables
from gcs_server.storage.database import Database
from gcs_server.storage.tables import Counter, Hit, Incident, LogEntry, Team, now
from sweep_core.records.footprint import Footprint

FOOTPRINTS_A_PAGE = 2000
PRESENCE_S = 8


class Viewer(Schema):
    name: str
    hit_id: str


class Changes(Schema):
    change: int
    """Pass this as `since` next time."""
    time: datetime
    complete: bool
    """`hits` holds every hit, and not only those that changed."""
    hits: list[HitRow]
    incidents: list[IncidentRow]
    teams: list[TeamRow]
    aircraft: list[AircraftRow] = Field(default_factory=list)
    zones: list[ZoneRow] | None = None
    """Null where they have not changed."""
    viewers: list[Viewer] = Field(default_factory=list)
    maps: list[MapRow] = Field(default_factory=list)
    alarms: list[str] = Field(default_factory=list)
    """What is wrong with the station itself."""
    coverage_change: int = 0
    imagery_change: int = 0
    last_log_id: int = 0


class FootprintRow(Schema):
    frame_id: str
    aircraft_id: str
    time: datetime
    camera: tuple[float, float]
    """Longitude and latitude."""
    outline: list[tuple[float, float]]
    quality: float
    haze: float


class FootprintPage(Schema):
    change: int
    footprints: list[FootprintRow]


@dataclass(frozen=True)
class Feed:
    database: Database
    alarms: list[Callable[[], str | None]] = field(default_factory=list)
    _viewing: dict[str, tuple[Viewer, float]] = field(default_factory=dict)

    def latest_change(self) -> int:
        with self.database.read() as session:
            return session.scalars(select(Counter.change)).one()

    def note_viewing(self, user: User, hit_id: str | None) -> None:
        if hit_id:
            self._viewing[user.id] = Viewer(name=user.name, hit_id=hit_id), time.monotonic()
        else:
            self._viewing.pop(user.id, None)

    def incidents_of(self, user: User) -> list[IncidentRow]:
        with self.database.read() as session:
            if user.role == "team":
                return [
                    IncidentRow.model_validate(
                        session.find(Incident, session.find(Team, user.team_id).incident_id)
                    )
                ]
            return incident_rows(session)

    def changes(self, incident_id: str, since: int, user: User) -> Changes:
        with self.database.read() as session:
            change = session.scalars(select(Counter.change)).one()
            incident = session.find(Incident, incident_id)
            shown = Hit.merged_into.is_(None)
            if user.role == "team":
                if (team := session.find(Team, user.team_id)).incident_id != incident_id:
                    raise NotFound("your team belongs to another incident")
                return Changes(
                    change=change,
                    time=now(),
                    complete=True,
                    hits=hit_rows(session, Hit.team_id == team.id, shown),
                    incidents=[IncidentRow.model_validate(incident)],
                    teams=[TeamRow.model_validate(team)],
                )
            # A page that is ahead of the station has outlived a restore from a backup.
            complete = not 0 < since <= change
            recent = time.monotonic() - PRESENCE_S
            return Changes(
                change=change,
                time=now(),
                complete=complete,
                hits=hit_rows(
                    session, Hit.incident_id == incident_id, shown if complete else Hit.change > since
                ),
                incidents=incident_rows(session),
                teams=team_rows(session, incident_id),
                aircraft=aircraft_rows(session),
                zones=zone_rows(session, incident_id) if complete or incident.zones_change > since else None,
                viewers=[
                    who for key, (who, at) in list(self._viewing.items()) if at > recent and key != user.id
                ],
                maps=map_rows(session),
                alarms=[problem for alarm in self.alarms if (problem := alarm())],
                coverage_change=incident.coverage_change,
                imagery_change=incident.imagery_change,
                last_log_id=session.scalar(select(func.max(LogEntry.id))) or 0,
            )

    def footprints(self, incident_id: str, since: int) -> FootprintPage:
        stored = tables.Footprint
        newer = stored.incident_id == incident_id, stored.change > since
        with self.database.read() as session:
            # A page ends with a whole transaction, since the next starts after its number.
            last = session.scalar(
                select(stored.change).where(*newer).order_by(stored.change).offset(FOOTPRINTS_A_PAGE).limit(1)
            )
            last = last or session.find(Incident, incident_id).coverage_change
            found = session.execute(
                select(stored.aircraft_id, stored.record).where(*newer, stored.change <= last)
            )
            return FootprintPage(change=last, footprints=[_footprint_row(*row) for row in found])


def _footprint_row(aircraft_id: str, record: str) -> FootprintRow:
    footprint = Footprint.model_validate_json(record)
    return FootprintRow(
        frame_id=footprint.frame_id,
        aircraft_id=aircraft_id,
        time=footprint.time,
        camera=(footprint.pose.lon, footprint.pose.lat),
        outline=[(round(lon, 6), round(lat, 6)) for lon, lat in footprint.outline],
        quality=footprint.quality,
        haze=footprint.haze,
    )
