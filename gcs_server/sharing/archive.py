"""Writes an incident as an archive that opens whole on another station. It holds no secret."""

import io
from collections.abc import Generator, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Annotated, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from pydantic import AwareDatetime, Field, create_model
from sqlalchemy import JSON, ColumnElement, String, insert, select, update
from sqlalchemy.exc import DataError, IntegrityError

from gcs_server.access.roles import User
from gcs_server.access.tokens import new_token, token_hash
from gcs_server.errors import Conflict
from gcs_server.imagery.keyframes import Keyframes
from gcs_server.incidents.log import record
from gcs_server.sharing.archive_checks import check_row
from gcs_server.storage import tables
from gcs_server.storage.database import Writing
from gcs_server.storage.lists import one_of
from gcs_server.storage.tables import Instant, Table
from sweep_core.errors import InputError
from sweep_core.formats.incident_archive import (
    MANIFEST_FILE,
    VERSION,
    Archive,
    Manifest,
    keyframe_file,
    opened_archive,
    table_file,
)
from sweep_core.records.base import Id, Record

_TABLES: tuple[type[Table], ...] = (
    tables.Incident,
    tables.Team,
    tables.Zone,
    tables.Plan,
    tables.Hit,
    tables.Review,
    tables.Sighting,
    tables.Look,
    tables.Apart,
    tables.Picture,
    tables.Footprint,
    tables.Keyframe,
    tables.LogEntry,
)
"""Each comes after those that it refers to."""
_ROWS_AT_ONCE = 200
_PICTURES = select(tables.Picture.sighting_id, tables.Picture.kind).where(one_of(tables.Picture.sighting_id))


class _Chunks(io.RawIOBase):
    """Lets a zip file be sent as it is written, with no copy on a disk that may be nearly full."""

    def __init__(self) -> None:
        self.pending = bytearray()

    def write(self, data: Any) -> int:
        self.pending += data
        return len(data)

    def take(self, least_bytes: int = 2**18) -> Iterator[bytes]:
        if len(self.pending) >= least_bytes:
            chunk, self.pending = bytes(self.pending), bytearray()
            yield chunk


def archive_chunks(keyframes: Keyframes, incident_id: str, by: User) -> Generator[bytes, None, None]:
    with keyframes.database.write() as writing:
        record(writing, incident_id, by, "archive", "saved an archive")
    out = _Chunks()
    with ZipFile(out, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        aircraft_ids, frame_ids = set(), []
        with keyframes.database.read() as session:
            for table in _TABLES:
                query = (
                    select(table.__table__)
                    .where(_belongs(table, incident_id))
                    .order_by(*table.__table__.primary_key)
                )
                with archive.open(table_file(table.__tablename__), "w", force_zip64=True) as lines:
                    for row in session.execute(query.execution_options(yield_per=200)).mappings():
                        if table is tables.Keyframe and not keyframes.path(row["frame_id"]).exists():
                            continue  # A purge was cut short. The rest must still be handed over.
                        lines.write(
                            _shape(table).model_validate(dict(row)).model_dump_json().encode() + b"\n"
                        )
                        aircraft_ids.add(row.get("aircraft_id", ""))
                        if table is tables.Keyframe:
                            frame_ids.append(row["frame_id"])
                        yield from out.take()
            names = session.among(
                select(tables.Aircraft.id, tables.Aircraft.name).where(one_of(tables.Aircraft.id)),
                aircraft_ids,
            )
            change = session.latest_change()
        for frame_id in frame_ids:
            archive.write(keyframes.path(frame_id), keyframe_file(frame_id), ZIP_STORED)
            yield from out.take()
        manifest = Manifest(
            skysweep_archive=VERSION, incident_id=incident_id, change=change, aircraft=dict(map(tuple, names))
        )
        archive.writestr(MANIFEST_FILE, manifest.model_dump_json())
    yield from out.take(1)


def open_archive(keyframes: Keyframes, path: Path, by: User) -> str:
    """Adds the incident whole or not at all, and returns its id."""
    added_files: list[Path] = []
    try:
        with opened_archive(path) as archive:
            manifest = archive.manifest
            with keyframes.database.read() as session:
                if known := session.get(tables.Incident, manifest.incident_id):
                    raise Conflict(f"this station already has that incident, as {known.name}")
            for row in _rows(archive, tables.Keyframe):
                if not keyframes.path(row["frame_id"]).exists():
                    added_files.append(keyframes.path(row["frame_id"]))
                    keyframes.save_file(row["frame_id"], archive.keyframe_jpeg(row["frame_id"]))
            with keyframes.database.write() as writing:
                _insert_all(writing, archive)
                record(writing, manifest.incident_id, by, "archive", "opened this incident from an archive")
            added_files.clear()
            return manifest.incident_id
    except (IntegrityError, DataError) as error:
        raise InputError(f"the archive is damaged: {error.orig}") from None
    finally:
        for file in added_files:
            file.unlink(missing_ok=True)


def _insert_all(session: Writing, archive: Archive) -> None:
    manifest = archive.manifest
    own_ids: set[str] = set()
    for table in _TABLES:
        rows = _rows(archive, table)
        while batch := list(islice(rows, _ROWS_AT_ONCE)):
            for row in batch:
                if any(row.get(name) and row[name] not in own_ids for name in ("hit_id", "team_id")):
                    raise ValueError(f"{table.__tablename__} refers to something that is not in it")
                if table in (tables.Hit, tables.Team):
                    own_ids.add(row["id"])
                if table is tables.LogEntry:
                    del row["id"]
            if table is tables.Picture:  # Another incident may show the same sighting.
                held = set(map(tuple, session.among(_PICTURES, {row["sighting_id"] for row in batch})))
                batch = [row for row in batch if (row["sighting_id"], row["kind"]) not in held]
            if batch:
                session.connection().execute(insert(table), batch)
    session.find(tables.Incident, manifest.incident_id)
    for aircraft_id, name in manifest.aircraft.items():
        if not session.get(tables.Aircraft, aircraft_id):
            unusable = {"token_hash": token_hash(new_token()), "link_key": "", "revoked_at": tables.now()}
            session.add(tables.Aircraft(id=aircraft_id, name=name, **unusable))
    # The rows keep the other station's transaction numbers, so this one's must go on from there.
    session.execute(update(tables.Counter).values(change=max(session.change, manifest.change)))


def _rows(archive: Archive, table: type[Table]) -> Iterator[dict[str, Any]]:
    manifest = archive.manifest
    for shaped in archive.rows(table.__tablename__, _shape(table)):
        row = shaped.model_dump()
        row["id" if table is tables.Incident else "incident_id"] = manifest.incident_id
        if table is tables.Review:
            del row["incident_id"]
        if any(value > manifest.change for name, value in row.items() if name.endswith("change")):
            raise ValueError(f"{table.__tablename__} is newer than its manifest")
        check_row(table, row)
        yield row


def _belongs(table: type[Table], incident_id: str) -> ColumnElement[bool]:
    if table is tables.Review:
        return tables.Review.hit_id.in_(select(tables.Hit.id).where(tables.Hit.incident_id == incident_id))
    if table is tables.Picture:
        return tables.pictures_in(incident_id)
    return table.__table__.c["id" if table is tables.Incident else "incident_id"] == incident_id


@cache
def _shape(table: type[Table]) -> type[Record]:
    fields: dict[str, Any] = {}
    for column in table.__table__.columns:
        kind: Any
        if isinstance(column.type, Instant):
            kind = AwareDatetime
        elif isinstance(column.type, JSON):
            kind = list[float] | list[list[float]] | list[list[list[float]]]
        elif (
            isinstance(column.type, String)
            and column.type.length
            and column.name not in ("kind", "account_id")
        ):
            kind = Id
        elif column.type.python_type is int:
            kind = Annotated[int, Field(gt=-(2**63), lt=2**63)]
        else:
            kind = column.type.python_type
        fields[column.name] = (kind | None if column.nullable else kind, ...)
    return create_model(table.__name__, __base__=Record, **fields)
