"""What has changed in an incident since a page last asked."""

import time
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from gcs_server.access.roles import User
from gcs_server.errors import NotFound
from gcs_server.fleet.fleet import AircraftRow, aircraft_rows
from gcs_server.hits.dispatch import TeamRow, team_rows
from gcs_server.hits.listing import HitRow, changed_hit_rows, hit_rows
from gcs_server.imagery.base_maps import MapRow, map_rows
from gcs_server.incidents.incidents import IncidentRow, Incidents, incident_rows
from gcs_server.incidents.presence import Presence, Viewer
from gcs_server.incidents.zones import ZoneRow, zone_rows
from gcs_server.monitoring.alarms import Alarms
from gcs_server.schema import Schema
from gcs_server.storage import tables
from gcs_server.storage.database import Reading
from gcs_server.storage.tables import RESTORED_AT, Counter, Hit, Incident, LogEntry, Team, now
from sweep_core.records.footprint import Footprint

FOOTPRINTS_A_PAGE = 2000
FIRST_HITS = 1000
MOST_CHANGED = 3000
"""A page that has missed more starts again, in pages: one huge answer might never reach it."""
LAG_S = 0.5
_WHOLE_LISTS = ("incidents", "teams", "aircraft", "viewers", "maps", "alarms")
_INCIDENT = select(
    Incident.__table__,
    select(Counter.change).scalar_subquery().label("change"),
    select(func.max(LogEntry.id)).scalar_subquery().label("last_log_id"),
).where(Incident.id == bindparam("incident_id"))


class Changes(Schema):
    """A list that is null has not changed."""

    change: int
    """Pass this as `since` next time."""
    time: datetime
    complete: bool
    """What the page held is void: `hits` are the best of all hits, and not those that changed."""
    more: bool = False
    """The rest of a complete list is in the incident's `hits`, after the last of these."""
    hits: list[HitRow]
    incidents: list[IncidentRow] | None
    teams: list[TeamRow] | None
    aircraft: list[AircraftRow] | None = None
    zones: list[ZoneRow] | None = None
    viewers: list[Viewer] | None = None
    maps: list[MapRow] | None = None
    alarms: list[str] | None = None
    """What is wrong with the station itself."""
    coverage_change: int = 0
    imagery_change: int = 0
    last_log_id: int = 0

    def beyond(self, known: "Changes") -> "Changes":
        """What a page that has `known` lacks of these."""
        same = [name for name in _WHOLE_LISTS if getattr(self, name) == getattr(known, name)]
        return self.model_copy(update=dict.fromkeys(same))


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


class _Surroundings(NamedTuple):
    incidents: list[IncidentRow]
    teams: list[TeamRow]
    aircraft: list[AircraftRow]
    maps: list[MapRow]
    last_log_id: int
    read_s: float


class Feed:
    def __init__(self, incidents: Incidents) -> None:
        self.database, self._incidents = incidents.database, incidents
        with self.database.read() as session:
            self._first_change = int(session.setting(RESTORED_AT) or 1)
        self._surroundings: dict[str, _Surroundings] = {}
        self.presence = Presence(self.database.signals)
        self.alarms = Alarms(self.database.signals)

    def incidents_of(self, user: User) -> list[IncidentRow]:
        if user.role != "team":
            return self._incidents.all()
        with self.database.read() as session:
            incident_id = session.find(Team, user.team_id).incident_id
            return [IncidentRow.model_validate(session.find(Incident, incident_id))]

    def changes(self, incident_id: str, since: int, user: User, may_lag: bool = False) -> Changes:
        """The same for every user who is not a team. With `may_lag`, aircraft and teams may be old."""
        with self.database.read() as session:
            if not (found := session.rows(_INCIDENT, incident_id=incident_id)):
                raise NotFound("there is no such incident")
            incident, change, last_log_id = found[0], found[0].change, found[0].last_log_id or 0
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
            # A page that is ahead of the station, or behind its restoring, has seen another history.
            continues = self._first_change <= since <= change
            hits = changed_hit_rows(session, incident_id, since, MOST_CHANGED + 1) if continues else []
            if complete := not continues or len(hits) > MOST_CHANGED:
                hits = hit_rows(session, Hit.incident_id == incident_id, shown, limit=FIRST_HITS)
            around = self._around(session, incident_id, last_log_id, may_lag and not complete)
            return Changes(
                change=change,
                time=now(),
                complete=complete,
                more=complete and len(hits) == FIRST_HITS,
                hits=hits,
                incidents=around.incidents,
                teams=around.teams,
                aircraft=around.aircraft,
                zones=zone_rows(session, incident_id) if complete or incident.zones_change > since else None,
                viewers=self.presence.viewers(),
                maps=around.maps,
                alarms=self.alarms.raised(),
                coverage_change=incident.coverage_change,
                imagery_change=incident.imagery_change,
                last_log_id=last_log_id,
            )

    def _around(self, session: Reading, incident_id: str, last_log_id: int, may_lag: bool) -> _Surroundings:
        """Whatever a user does to these is logged, and so is seen at once."""
        kept, now_s = self._surroundings.get(incident_id), time.monotonic()
        if not (may_lag and kept and kept.last_log_id == last_log_id and now_s - kept.read_s < LAG_S):
            incidents = incident_rows(session, self._incidents.waiting.by_incident(session))
            rows = incidents, team_rows(session, incident_id), aircraft_rows(session), map_rows(session)
            kept = self._surroundings[incident_id] = _Surroundings(*rows, last_log_id, now_s)
        return kept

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
