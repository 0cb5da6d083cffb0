"""Stores a delivery whole or not at all. Repeats and any order of arrival give the same store."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import select, update

from gcs_server.hits.summary import EVIDENCE
from gcs_server.ingest.attribution import Attribution
from gcs_server.ingest.placement import Stored, place
from gcs_server.storage import tables
from gcs_server.storage.database import Writing
from sweep_core.records.delivery import Delivery
from sweep_core.records.sighting import Picture, Sighting
from sweep_core.records.status import AgentStatus
from sweep_core.search.merging import Evidence

# A status that is older than the stored one came by the slower link, unless the agent's clock has jumped.
STATUS_OVERTAKING = timedelta(seconds=15)


def store_sightings(
    session: Writing, aircraft: tables.Aircraft, delivery: Delivery, attribution: Attribution
) -> dict[str, int]:
    """Returns the revision now held of each."""
    newest = {one.id: one for one in sorted(delivery.sightings, key=lambda one: one.revision)}
    known: defaultdict[str, list[tables.Sighting]] = defaultdict(list)
    for (found,) in session.among(select(tables.Sighting), tables.Sighting.id, newest):
        known[found.id].append(found)
    revisions: dict[str, int] = {}
    changed: defaultdict[str, list[Stored]] = defaultdict(list)
    for sighting in newest.values():
        incident_id = attribution.incident_id(sighting.time if sighting.time_trusted else None)
        rows = {row.incident_id: row for row in known[sighting.id]}
        # A tracked sighting stays in its incident. Searching the same photos for another one is a new job.
        tracked = (row for row in rows.values() if row.aircraft_id == aircraft.id and not aircraft.local)
        row = rows.get(incident_id) or next(
            (row for row in tracked if _continues(delivery, sighting, row)), None
        )
        if row is None:
            session.add(
                row := tables.Sighting(id=sighting.id, incident_id=incident_id, aircraft_id=aircraft.id)
            )
        if row.revision is None or _replaces(row, aircraft, sighting.revision, delivery.abridged):
            fill_sighting(row, sighting, delivery.abridged)
            changed[row.incident_id].append((sighting, row))
        # Another agent's copy of the same search stands, and this one need not be sent again.
        revisions[sighting.id] = max(row.revision, sighting.revision)
    for incident_id, stored in changed.items():
        place(session, incident_id, stored)
    return revisions


def _continues(delivery: Delivery, sighting: Sighting, row: tables.Sighting) -> bool:
    return not delivery.incident_id or delivery.abridged or row.abridged or row.revision != sighting.revision


def fill_sighting(row: tables.Sighting, sighting: Sighting, abridged: bool = False) -> None:
    evidence = Evidence.of(sighting)
    row.revision, row.abridged, row.time = sighting.revision, abridged, sighting.time
    row.strength, row.evidence = evidence.strength, EVIDENCE.dump_json(evidence).decode()
    row.record = sighting.model_dump_json(exclude_defaults=True)


def store_pictures(
    session: Writing,
    aircraft: tables.Aircraft,
    incident_id: str,
    pictures: Sequence[Picture],
    abridged: bool = False,
) -> None:
    ids = {picture.sighting_id for picture in pictures}
    found = session.among(select(tables.Picture), tables.Picture.sighting_id, ids)
    rows = {(row.sighting_id, row.kind): row for (row,) in found}
    changed = set()
    for picture in pictures:
        key = picture.sighting_id, picture.kind
        if (row := rows.get(key)) is None:
            row = rows[key] = tables.Picture(
                sighting_id=picture.sighting_id,
                kind=picture.kind,
                aircraft_id=aircraft.id,
                incident_id=incident_id,
            )
            session.add(row)
        elif not _replaces(row, aircraft, picture.revision, abridged):
            continue
        row.revision, row.abridged, row.jpeg = picture.revision, abridged, picture.jpeg
        row.box = list(picture.box) if picture.box else None
        changed.add(picture.sighting_id)
    if changed:
        shown = tables.Hit.id.in_(select(tables.Sighting.hit_id).where(tables.Sighting.id.in_(changed)))
        marked = update(tables.Hit).where(shown).values(change=session.change, picture_change=session.change)
        session.execute(marked, execution_options={"synchronize_session": False})


def _replaces(
    row: tables.Sighting | tables.Picture, aircraft: tables.Aircraft, revision: int, abridged: bool
) -> bool:
    return row.aircraft_id == aircraft.id and (revision, not abridged) > (row.revision, not row.abridged)


def store_footprints(
    session: Writing, aircraft: tables.Aircraft, delivery: Delivery, attribution: Attribution
) -> None:
    footprints = {one.frame_id: one for one in delivery.footprints}
    found = session.among(select(tables.Footprint), tables.Footprint.frame_id, footprints)
    rows = {(row.frame_id, row.incident_id): row for (row,) in found}
    for footprint in footprints.values():
        incident_id = attribution.incident_id(footprint.time)
        record = footprint.model_dump_json(exclude_defaults=True)
        if (row := rows.get((footprint.frame_id, incident_id))) is None:
            row = tables.Footprint(
                frame_id=footprint.frame_id, incident_id=incident_id, aircraft_id=aircraft.id
            )
            session.add(row)
        elif delivery.abridged or row.record == record or row.aircraft_id != aircraft.id:
            continue
        row.record, row.abridged, row.change = record, delivery.abridged, session.change
        session.find(tables.Incident, incident_id).coverage_change = session.change


def store_status(aircraft: tables.Aircraft, status: AgentStatus | None) -> None:
    aircraft.heard_at = tables.now()
    if not status:
        return
    fresh = aircraft.status_at and aircraft.heard_at - aircraft.status_at < STATUS_OVERTAKING
    if not fresh or status.time >= AgentStatus.model_validate_json(aircraft.status or "").time:
        aircraft.status, aircraft.status_at = status.model_dump_json(), aircraft.heard_at
