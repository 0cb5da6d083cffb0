"""Stores the parts of deliveries. Repeats and any order of arrival give the same store."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import bindparam, select, update

from gcs_server.hits.summary import EVIDENCE
from gcs_server.ingest.attribution import Attribution
from gcs_server.ingest.placement import Stored, place
from gcs_server.storage import tables
from gcs_server.storage.database import Writing
from gcs_server.storage.lists import one_of
from sweep_core.records.delivery import Delivery
from sweep_core.records.sighting import Picture, Sighting
from sweep_core.records.status import AgentStatus
from sweep_core.search.merging import Evidence

# A status that is older than the stored one came by the slower link, unless the agent's clock has jumped.
STATUS_OVERTAKING = timedelta(seconds=15)


class _Version(NamedTuple):
    aircraft_id: str
    revision: int
    abridged: bool
    incident_id: str


SIGHTINGS_BY_ID = select(tables.Sighting).where(one_of(tables.Sighting.id))
_FOOTPRINTS = select(tables.Footprint.__table__).where(one_of(tables.Footprint.frame_id))
_PICTURES = select(
    *(tables.Picture.__table__.c[name] for name in ("sighting_id", "kind", *_Version._fields))
).where(one_of(tables.Picture.sighting_id))
_PICTURED = select(tables.Sighting.hit_id).where(one_of(tables.Sighting.id))
_SHOW_PICTURES = (
    update(tables.Hit)
    .where(tables.Hit.id.in_(_PICTURED), tables.Hit.picture_change != bindparam("now"))
    .values(change=bindparam("now"), picture_change=bindparam("now"))
)


class Arrival(NamedTuple):
    aircraft: tables.Aircraft
    delivery: Delivery
    attribution: Attribution


class SentPicture(NamedTuple):
    picture: Picture
    aircraft_id: str
    incident_id: str
    abridged: bool = False


def store_sightings(session: Writing, arrivals: Sequence[Arrival]) -> list[dict[str, int]]:
    """Returns, for each arrival, the revision now held of each of its sightings."""
    ids = {one.id for arrival in arrivals for one in arrival.delivery.sightings}
    known: defaultdict[str, dict[str, tables.Sighting]] = defaultdict(dict)
    for (found,) in session.among(SIGHTINGS_BY_ID, ids):
        known[found.id][found.incident_id] = found
    revisions: list[dict[str, int]] = []
    changed: defaultdict[str, dict[str, Stored]] = defaultdict(dict)
    for arrival in arrivals:
        aircraft, delivery, _ = arrival
        revisions.append({})
        newest = {one.id: one for one in sorted(delivery.sightings, key=lambda one: one.revision)}
        for sighting in newest.values():
            row = _row_of(sighting, arrival, known[sighting.id])
            if row.revision is None or _replaces(row, aircraft.id, sighting.revision, delivery.abridged):
                fill_sighting(row, sighting, delivery.abridged)
                changed[row.incident_id][row.id] = sighting, row
            # Another agent's copy of the same search stands, and this one need not be sent again.
            revisions[-1][sighting.id] = max(row.revision, sighting.revision)
    for incident_id, stored in changed.items():
        place(session, incident_id, list(stored.values()))
    return revisions


def _row_of(sighting: Sighting, arrival: Arrival, rows: dict[str, tables.Sighting]) -> tables.Sighting:
    """`rows` holds the sighting's rows by incident, and gains the new one if none fits."""
    aircraft, delivery, attribution = arrival
    incident_id = attribution.incident_id(sighting.time if sighting.time_trusted else None)
    # A tracked sighting stays in its incident. Searching the same photos for another one is a new job.
    tracked = (row for row in rows.values() if row.aircraft_id == aircraft.id and not aircraft.local)
    row = rows.get(incident_id) or next((row for row in tracked if _continues(delivery, sighting, row)), None)
    if row is None:
        row = rows[incident_id] = tables.Sighting(
            id=sighting.id, incident_id=incident_id, aircraft_id=aircraft.id
        )
    return row


def _continues(delivery: Delivery, sighting: Sighting, row: tables.Sighting) -> bool:
    return not delivery.incident_id or delivery.abridged or row.abridged or row.revision != sighting.revision


def fill_sighting(row: tables.Sighting, sighting: Sighting, abridged: bool = False) -> None:
    evidence = Evidence.of(sighting)
    row.revision, row.abridged, row.time = sighting.revision, abridged, sighting.time
    row.strength, row.evidence = evidence.strength, EVIDENCE.dump_json(evidence).decode()
    row.record = sighting.model_dump_json(exclude_defaults=True)


def store_pictures(session: Writing, sent: Sequence[SentPicture]) -> None:
    found = session.among(_PICTURES, {one.picture.sighting_id for one in sent})
    versions = {(sighting_id, kind): _Version(*rest) for sighting_id, kind, *rest in found}
    rows = {}
    for picture, aircraft_id, incident_id, abridged in sent:
        before = versions.get(key := (picture.sighting_id, picture.kind))
        if before is None or _replaces(before, aircraft_id, picture.revision, abridged):
            first_in = before.incident_id if before else incident_id
            versions[key] = version = _Version(aircraft_id, picture.revision, abridged, first_in)
            rows[key] = picture.model_dump() | version._asdict()
    if rows:
        session.upsert(tables.Picture, list(rows.values()))
        session.connection().execute(
            _SHOW_PICTURES, {"among": [key[0] for key in rows], "now": session.change}
        )


def _replaces(held: tables.Sighting | _Version, aircraft_id: str, revision: int, abridged: bool) -> bool:
    return held.aircraft_id == aircraft_id and (revision, not abridged) > (held.revision, not held.abridged)


def store_footprints(session: Writing, arrivals: Sequence[Arrival]) -> None:
    frame_ids = {one.frame_id for arrival in arrivals for one in arrival.delivery.footprints}
    found = session.among(_FOOTPRINTS, frame_ids)
    held = {(row.frame_id, row.incident_id): row._asdict() for row in found}
    changed = {}
    for aircraft, delivery, attribution in arrivals:
        for footprint in {one.frame_id: one for one in delivery.footprints}.values():
            incident_id = attribution.incident_id(footprint.time)
            record = footprint.model_dump_json(exclude_defaults=True)
            row = held.get(key := (footprint.frame_id, incident_id))
            if row and (delivery.abridged or row["record"] == record or row["aircraft_id"] != aircraft.id):
                continue
            held[key] = changed[key] = {
                "frame_id": footprint.frame_id,
                "incident_id": incident_id,
                "aircraft_id": aircraft.id,
                "change": session.change,
                "abridged": delivery.abridged,
                "record": record,
            }
    session.upsert(tables.Footprint, list(changed.values()))
    for incident_id in {key[1] for key in changed}:
        session.find(tables.Incident, incident_id).coverage_change = session.change


def store_status(aircraft: tables.Aircraft, status: AgentStatus | None) -> None:
    aircraft.heard_at = tables.now()
    if not status:
        return
    fresh = aircraft.status_at and aircraft.heard_at - aircraft.status_at < STATUS_OVERTAKING
    if not fresh or status.time >= AgentStatus.model_validate_json(aircraft.status or "").time:
        aircraft.status, aircraft.status_at = status.model_dump_json(), aircraft.heard_at
