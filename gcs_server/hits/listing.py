"""Reading hits: the ranked list, one hit in full, and its pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Executable, bindparam, case, select, tuple_

from gcs_server.access.roles import User
from gcs_server.errors import NotFound
from gcs_server.hits.states import OUTCOMES, STAGES, VERDICTS, Outcome, Stage, Verdict
from gcs_server.incidents.log import LogRow, entries
from gcs_server.schema import Schema
from gcs_server.storage import tables
from gcs_server.storage.database import Database, Reading
from gcs_server.storage.lists import one_of
from gcs_server.storage.tables import Aircraft, Hit, LogEntry, Picture
from sweep_core.formats.exports.coordinates import Coordinates, coordinates
from sweep_core.records.base import Box
from sweep_core.records.sighting import PictureKind, Sighting, SightingKind

MAX_SIGHTINGS_SHOWN = 200
_STAND_INS: dict[PictureKind, tuple[PictureKind, ...]] = {
    "thumbnail": ("thumbnail", "crop"),
    "crop": ("crop", "thumbnail"),
    "context": ("context", "crop", "thumbnail"),
}


class HitRow(Schema):
    id: str
    name: str
    change: int
    merged_into: str | None
    """Set once the hit has become part of another, and is no longer to be shown."""
    lat: float | None
    lon: float | None
    alt_amsl_m: float | None
    radius_m: float | None
    kind: SightingKind
    score: float
    rank: float
    staged: bool
    sightings: int
    seen_at: datetime
    picture_change: int
    waiting: bool
    verdict: Verdict | None
    verdict_by: str | None
    disputed: bool
    review_change: int
    team_id: str | None
    stage: Stage | None
    outcome: Outcome | None

    @property
    def state(self) -> str:
        if self.outcome:
            return OUTCOMES[self.outcome]
        verdict = VERDICTS[self.verdict] if self.verdict else "Not reviewed"
        again = ", to be reviewed again" if self.verdict and self.waiting else ""
        return verdict + again + (f", team {STAGES[self.stage].lower()}" if self.stage else "")


class PictureRow(Schema):
    kind: PictureKind
    box: Box | None


class SightingRow(Schema):
    id: str
    time: datetime
    time_trusted: bool
    kind: SightingKind
    score: float
    model: str
    aircraft: str
    unlocated_reason: str | None
    frame_name: str
    looks: int
    pictures: list[PictureRow]


class HitDetail(Schema):
    hit: HitRow
    incident_id: str
    coordinates: Coordinates | None
    sightings: list[SightingRow]
    """Best first."""
    history: list[LogRow]


_ROWS = TypeAdapter(list[HitRow])
_NAMES = tuple(HitRow.model_fields)
_COLUMNS = select(*(Hit.__table__.c[name] for name in _NAMES))
_CHANGED = _COLUMNS.where(Hit.incident_id == bindparam("incident_id"), Hit.change > bindparam("since")).limit(
    bindparam("limit")
)


@dataclass(frozen=True)
class Hits:
    database: Database

    def ranked(
        self, incident_id: str, limit: int | None = None, after: tuple[float, str] | None = None
    ) -> list[HitRow]:
        """`after` is the rank and id of the last hit of the page before."""
        shown = [Hit.incident_id == incident_id, Hit.merged_into.is_(None)]
        if after:
            shown.append(tuple_(Hit.rank, Hit.id) < after)
        with self.database.read() as session:
            session.find(tables.Incident, incident_id)
            return hit_rows(session, *shown, limit=limit)

    def detail(self, hit_id: str, user: User) -> HitDetail:
        with self.database.read() as session:
            hit = visible_hit(session, hit_id, user)
            return HitDetail(
                hit=HitRow.model_validate(hit),
                incident_id=hit.incident_id,
                coordinates=None if hit.lat is None or hit.lon is None else coordinates(hit.lat, hit.lon),
                sightings=_sighting_rows(session, hit_id),
                history=entries(session, LogEntry.hit_id == hit_id, limit=500),
            )

    def picture(
        self, hit_id: str, kind: PictureKind, user: User, sighting_id: str | None = None
    ) -> bytes | None:
        """Of the best sighting that has one. Another kind stands in until the one asked for arrives."""
        query = _picture_query(kind, of_one=sighting_id is not None)
        with self.database.read() as session:
            found = session.rows(query, hit_id=hit_id, sighting_id=sighting_id)
            if not found or user.role == "team":
                visible_hit(session, hit_id, user)
            return found[0].jpeg if found else None


@cache
def _picture_query(kind: PictureKind, of_one: bool) -> Executable:
    kinds = _STAND_INS[kind]
    preference = case({one: place for place, one in enumerate(kinds)}, value=Picture.kind)
    query = (
        select(Picture.jpeg)
        .join(tables.Sighting, tables.Sighting.id == Picture.sighting_id)
        .where(tables.Sighting.hit_id == bindparam("hit_id"), Picture.kind.in_(kinds))
        .order_by(tables.Sighting.strength.desc(), preference)
        .limit(1)
    )
    return query.where(Picture.sighting_id == bindparam("sighting_id")) if of_one else query


def hit_rows(session: Reading, *conditions: ColumnElement[bool], limit: int | None = None) -> list[HitRow]:
    query = _COLUMNS.where(*conditions)
    if limit:
        query = query.order_by(Hit.rank.desc(), Hit.id.desc()).limit(limit)
    return _ranked(session.rows(query))


def changed_hit_rows(session: Reading, incident_id: str, since: int, limit: int) -> list[HitRow]:
    return _ranked(session.rows(_CHANGED, incident_id=incident_id, since=since, limit=limit))


def _ranked(found: Sequence[Sequence[object]]) -> list[HitRow]:
    rows = _ROWS.validate_python([dict(zip(_NAMES, row, strict=True)) for row in found])
    # Asked for this order, a database would walk every hit by rank to find the few that have changed.
    return sorted(rows, key=lambda row: (row.rank, row.id), reverse=True)


def visible_hit(session: Reading, hit_id: str, user: User) -> Hit:
    hit = session.find(Hit, hit_id)
    if user.role == "team" and hit.team_id != user.team_id:
        raise NotFound("this hit is not assigned to your team")
    return hit


def _sighting_rows(session: Reading, hit_id: str) -> list[SightingRow]:
    stored = session.execute(
        select(tables.Sighting.record, Aircraft.name)
        .outerjoin(Aircraft, Aircraft.id == tables.Sighting.aircraft_id)
        .where(tables.Sighting.hit_id == hit_id)
        .order_by(tables.Sighting.strength.desc())
        .limit(MAX_SIGHTINGS_SHOWN)
    )
    rows = {}
    for record, aircraft in stored:
        sighting = Sighting.model_validate_json(record)
        rows[sighting.id] = SightingRow(
            **sighting.model_dump(include=set(SightingRow.model_fields) - {"looks"}),
            aircraft=aircraft or "Unknown aircraft",
            frame_name=max(sighting.looks, key=lambda look: look.score).frame_name if sighting.looks else "",
            looks=len(sighting.looks),
            pictures=[],
        )
    for (picture,) in session.among(select(Picture).where(one_of(Picture.sighting_id)), rows):
        rows[picture.sighting_id].pictures.append(PictureRow(kind=picture.kind, box=picture.box))
    return list(rows.values())
