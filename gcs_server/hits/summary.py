"""Keeps a hit's row in step with its sightings and its verdict."""

from collections.abc import Iterable

from pydantic import ConfigDict, TypeAdapter
from sqlalchemy import func, select

from gcs_server.access.roles import CONSOLE
from gcs_server.hits.states import DISMISSALS
from gcs_server.incidents.log import record_on_hit
from gcs_server.incidents.zones import staging_test
from gcs_server.storage.database import Writing
from gcs_server.storage.tables import Hit, Incident, Sighting
from sweep_core.geo.geodesy import distance_m
from sweep_core.records.base import random_id
from sweep_core.records.sighting import Position
from sweep_core.search import merging

STAGED_RANK = 0.25
NOTABLE_MOVE_M = 5

# The word follows from the number, so each checks the other over a poor radio. None is a letter of the
# spelling alphabet, which teams use for themselves.
_WORDS = (
    "Amber", "Birch", "Cedar", "Dolphin", "Eagle", "Falcon", "Granite", "Harbour", "Ivory", "Jasper",
    "Kestrel", "Lemon", "Maple", "Nectar", "Otter", "Pepper", "Quartz", "Raven", "Silver", "Tulip",
    "Velvet", "Walnut", "Zebra",
)  # fmt: skip
_BASE64 = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
EVIDENCE = TypeAdapter(merging.Evidence, config=_BASE64)
_EVIDENCE_LIST = TypeAdapter(list[merging.Evidence], config=_BASE64)


def new_hit(session: Writing, incident_id: str) -> Hit:
    incident = session.find(Incident, incident_id)
    incident.hits_named += 1
    name = f"{_WORDS[(incident.hits_named - 1) % len(_WORDS)]} {incident.hits_named}"
    session.add(hit := Hit(id=random_id(), incident_id=incident_id, name=name, change=session.change))
    return hit


def as_merging_hit(row: Hit) -> merging.Hit:
    position = None
    if row.lat is not None and row.lon is not None and row.radius_m:
        position = Position(lat=row.lat, lon=row.lon, radius_m=row.radius_m)
    closed = row.verdict in DISMISSALS or row.outcome is not None
    return merging.Hit(row.id, closed, evidence=_EVIDENCE_LIST.validate_json(row.evidence), position=position)


def summarise(session: Writing, incident_id: str, rows: Iterable[Hit]) -> None:
    """Call it after sightings have joined, left or changed."""
    in_staging = staging_test(session, incident_id)
    session.flush()
    with session.no_autoflush:
        for row in rows:
            row.change = row.picture_change = session.change
            members = Sighting.hit_id == row.id
            best = select(Sighting.evidence).where(members).order_by(Sighting.strength.desc())
            row.evidence = f"[{','.join(session.scalars(best.limit(merging.MAX_EVIDENCE)))}]"
            row.sightings, seen_at = session.execute(
                select(func.count(), func.max(Sighting.time)).where(members)
            ).one()
            if not row.sightings:
                row.cell, row.waiting = None, False
                continue
            hit = merging.Hit(row.id)
            hit.weigh(_EVIDENCE_LIST.validate_json(row.evidence))
            place = hit.position
            if row.team_id and not row.outcome and place and row.lat is not None and row.lon is not None:
                _log_move(session, row, float(distance_m(row.lat, row.lon, place.lat, place.lon)))
            row.cell = merging.cell_of(place) if place else None
            for name in ("lat", "lon", "alt_amsl_m", "radius_m"):
                setattr(row, name, getattr(place, name, None))
            row.staged = place is not None and in_staging(place.lat, place.lon)
            row.seen_at, row.kind, row.score = seen_at, hit.kind, hit.score
            row.rank = hit.rank * (STAGED_RANK if row.staged else 1)
            requeue(row)


def _log_move(session: Writing, row: Hit, moved_m: float) -> None:
    """A team may be on its way to the old place."""
    if moved_m >= NOTABLE_MOVE_M:
        text = f"moved {row.name} by {moved_m:.0f} m, as its position became better known"
        record_on_hit(session, row, CONSOLE, "moved", text)


def requeue(row: Hit) -> None:
    """A hit dismissed on a faint first look comes back when a much better one arrives."""
    improved = row.verdict == "not_person" and row.score > (row.judged_score or 0) + merging.STRONGER_BY
    row.waiting = not row.merged_into and (
        (row.verdict is None and not row.stage) or bool(row.disputed) or improved
    )
