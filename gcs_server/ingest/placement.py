"""Puts new and revised sightings in hits, by running the shared merging rule on their neighbourhood."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Executable, bindparam, select

from gcs_server.hits.summary import as_merging_hit, describe, hits_by_id, new_hit, summarise
from gcs_server.incidents.zones import staging_test
from gcs_server.storage import tables
from gcs_server.storage.database import Writing
from gcs_server.storage.lists import one_of
from sweep_core.records.sighting import Sighting
from sweep_core.search.merging import Merger, cells_around, place_cost

Stored = tuple[Sighting, tables.Sighting]


def _in_incident(table: type[tables.Table], key: str, wanted: list[str]) -> Executable:
    columns = table.__table__.c
    found = columns.incident_id == bindparam("incident_id"), one_of(columns[key])
    return select(*(columns[name] for name in wanted)).where(*found)


_BOXES = _in_incident(tables.Look, "frame_id", ["frame_id", "sighting_id", "box"])
_APART = _in_incident(tables.Apart, "sighting_id", ["sighting_id", "other_id"])
_HOMES = _in_incident(tables.Sighting, "id", ["id", "hit_id"])
_PLACES = _in_incident(tables.Hit, "cell", ["cell", "id", "lat", "lon", "radius_m"])


def place(session: Writing, incident_id: str, stored: Sequence[Stored]) -> None:
    merger, rows = _neighbourhood(session, incident_id, stored)
    touched = {row.hit_id for _, row in stored if row.hit_id}
    for sighting, row in stored:
        if row.hit_id:
            _revise(merger, sighting, row, rows[row.hit_id])
    merger.add(sighting for sighting, _ in stored)

    vacated = {hit_id for hit_id in touched if hit_id not in merger.hits}
    moves: list[tuple[tables.Sighting, tables.Hit]] = []
    for sighting, row in sorted(stored, key=lambda pair: pair[1].hit_id not in vacated):
        hit_id = merger.hit_of[sighting.id]
        if hit_id not in rows:
            # A lone sighting that found nothing to join keeps the hit, and so the name, that it had.
            rows[hit_id] = rows[row.hit_id] if row.hit_id in vacated else new_hit(session, incident_id)
        elif row.hit_id in vacated:
            rows[row.hit_id].merged_into = rows[hit_id].id
        moves.append((row, rows[hit_id]))
    # A hit that only gained sightings is already weighed, and costs the same however many it has.
    gains: defaultdict[str, list[datetime]] = defaultdict(list)
    reread = {rows[hit_id] for hit_id in touched}
    for row, hit in moves:
        if hit not in reread:
            gains[merger.hit_of[row.id]].append(row.time)
    in_staging = staging_test(session, incident_id)
    for hit_id, times in gains.items():
        hit = rows[hit_id]
        hit.sightings, hit.seen_at = (hit.sightings or 0) + len(times), max(hit.seen_at or times[0], *times)
        describe(session, hit, merger.hits[hit_id], in_staging)
    session.save([rows[hit_id] for hit_id in gains])
    for row, hit in moves:
        row.hit_id = hit.id
    session.save([row for row, _ in moves])
    summarise(session, incident_id, reread, in_staging)
    session.save(reread)
    index_looks(session, incident_id, [sighting for sighting, _ in stored])


def _revise(merger: Merger, sighting: Sighting, row: tables.Sighting, home: tables.Hit) -> None:
    """Keeps a revised sighting in its hit, or frees it to be placed again."""
    hit = merger.hits[home.id]
    others = [one for one in hit.evidence if one.sighting_id != sighting.id]
    alone = home.sightings == 1
    if not row.pinned and alone and not home.annotated:
        merger.forget(hit)
    elif row.pinned or not others or merger.still_fits(sighting, hit):
        merger.join(sighting, hit)
        return
    else:
        merger.reweigh(hit, others)
    del merger.hit_of[sighting.id]


def _neighbourhood(
    session: Writing, incident_id: str, stored: Sequence[Stored]
) -> tuple[Merger, dict[str, tables.Hit]]:
    merger = Merger()
    merger.hit_of.update((row.id, row.hit_id) for _, row in stored if row.hit_id)
    sightings = [sighting for sighting, _ in stored]
    ids = {sighting.id for sighting in sightings}
    related = {other_id for sighting in sightings for other_id in sighting.apart_from}

    frame_ids = {one.frame_id for sighting in sightings for one in sighting.looks}
    for frame_id, sighting_id, box in session.among(_BOXES, frame_ids, incident_id=incident_id):
        merger.restore_box(frame_id, sighting_id, tuple(box))
        related.add(sighting_id)
    for sighting_id, other_id in session.among(_APART, ids, incident_id=incident_id):
        merger.restore_apart(sighting_id, other_id)
        related.add(other_id)
    for sighting_id, hit_id in session.among(_HOMES, related - ids, incident_id=incident_id):
        if hit_id:
            merger.hit_of[sighting_id] = hit_id

    wanted = {*merger.hit_of.values(), *_hits_in_reach(session, incident_id, sightings)}
    rows = hits_by_id(session, wanted)
    for row in rows.values():
        merger.restore_hit(as_merging_hit(row))
    return merger, rows


def _hits_in_reach(session: Writing, incident_id: str, sightings: Sequence[Sighting]) -> set[str]:
    """Of the many hits in the cells around, the few that a sighting could join."""
    around = [(one.position, cells_around(one.position)) for one in sightings if one.position]
    by_cell = defaultdict(list)
    wanted = {cell for _, cells in around for cell in cells}
    for cell, hit_id, lat, lon, radius_m in session.among(_PLACES, wanted, incident_id=incident_id):
        by_cell[cell].append((hit_id, lat, lon, radius_m))
    return {
        hit_id
        for position, cells in around
        for cell in cells
        for hit_id, lat, lon, radius_m in by_cell.get(cell, ())
        if place_cost(position, lat, lon, radius_m) < math.inf
    }


def index_looks(session: Writing, incident_id: str, sightings: Sequence[Sighting]) -> None:
    """Looks of earlier revisions stay: two things once seen in one frame are two things for good."""
    looks = {(look.frame_id, one.id): look.box for one in sightings for look in one.looks}
    session.upsert(
        tables.Look,
        [
            {"frame_id": frame_id, "incident_id": incident_id, "sighting_id": sighting_id, "box": box}
            for (frame_id, sighting_id), box in looks.items()
        ],
    )
    pairs = {
        pair for one in sightings for other in one.apart_from for pair in ((one.id, other), (other, one.id))
    }
    session.upsert(
        tables.Apart,
        [{"sighting_id": first, "incident_id": incident_id, "other_id": second} for first, second in pairs],
    )
