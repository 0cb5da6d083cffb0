"""Puts new and revised sightings in hits, by running the shared merging rule on their neighbourhood."""

from collections.abc import Sequence

from sqlalchemy import select

from gcs_server.hits.summary import as_merging_hit, new_hit, summarise
from gcs_server.storage import tables
from gcs_server.storage.database import Writing
from sweep_core.records.sighting import Sighting
from sweep_core.search.merging import Merger, cells_around

Stored = tuple[Sighting, tables.Sighting]
# A sighting has at most 64 looks, which keeps a batch's queries under SQLite's limit on parameters.
BATCH = 250


def place(session: Writing, incident_id: str, stored: Sequence[Stored]) -> None:
    for start in range(0, len(stored), BATCH):
        _place_batch(session, incident_id, stored[start : start + BATCH])


def _place_batch(session: Writing, incident_id: str, stored: Sequence[Stored]) -> None:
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
    session.flush()
    for row, hit in moves:
        row.hit_id = hit.id
    summarise(session, incident_id, {*(rows[hit_id] for hit_id in touched), *(hit for _, hit in moves)})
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
    sightings = [sighting for sighting, _ in stored]
    ids = {sighting.id for sighting in sightings}
    related = ids | {other_id for sighting in sightings for other_id in sighting.apart_from}

    look, apart = tables.Look, tables.Apart
    frame_ids = {one.frame_id for sighting in sightings for one in sighting.looks}
    in_frames = look.frame_id.in_(frame_ids), look.incident_id == incident_id
    for frame_id, sighting_id, box in session.execute(
        select(look.frame_id, look.sighting_id, look.box).where(*in_frames)
    ):
        merger.restore_box(frame_id, sighting_id, tuple(box))
        related.add(sighting_id)
    named = apart.sighting_id.in_(ids), apart.incident_id == incident_id
    for sighting_id, other_id in session.execute(select(apart.sighting_id, apart.other_id).where(*named)):
        merger.restore_apart(sighting_id, other_id)
        related.add(other_id)

    homes = select(tables.Sighting.id, tables.Sighting.hit_id).where(
        tables.Sighting.incident_id == incident_id
    )
    for sighting_id, hit_id in session.among(homes, tables.Sighting.id, related):
        if hit_id:
            merger.hit_of[sighting_id] = hit_id
    cells = {cell for sighting in sightings if sighting.position for cell in cells_around(sighting.position)}
    near = select(tables.Hit).where(tables.Hit.incident_id == incident_id, tables.Hit.cell.in_(cells))
    rows = {row.id: row for row in session.scalars(near)}
    for (row,) in session.among(select(tables.Hit), tables.Hit.id, set(merger.hit_of.values()) - rows.keys()):
        rows[row.id] = row
    for row in rows.values():
        merger.restore_hit(as_merging_hit(row))
    return merger, rows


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
