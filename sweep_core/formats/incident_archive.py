"""An incident as one zip file: `manifest.json`, a file of JSON lines for each table, and `keyframes/ID.jpg`.

The station writes and restores every column. The rows here are those that others may rely on.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TypeVar
from zipfile import ZipFile

from pydantic import AwareDatetime, Field, Json, ValidationError

from sweep_core.errors import InputError
from sweep_core.formats.zips import opened_zip
from sweep_core.records.base import Box, Id, Latitude, Longitude, Record
from sweep_core.records.camera import Camera
from sweep_core.records.delivery import MAX_DELIVERY_BYTES
from sweep_core.records.footprint import Footprint
from sweep_core.records.sighting import Sighting

VERSION = 1
MANIFEST_FILE = "manifest.json"
_MAX_CHANGE = 2**48

Row = TypeVar("Row", bound=Record)


class Manifest(Record):
    skysweep_archive: int
    incident_id: Id
    change: Annotated[int, Field(ge=0, lt=_MAX_CHANGE)]
    aircraft: dict[Id, str]


class ArchivedIncident(Record):
    name: str


class ArchivedHit(Record):
    id: Id
    merged_into: Id | None
    lat: Latitude | None
    lon: Longitude | None
    radius_m: float | None
    verdict: str | None
    waiting: bool
    """In the queue for review: unjudged, disputed, or seen much better since it was dismissed."""
    outcome: str | None


class ArchivedSighting(Record):
    aircraft_id: Id
    hit_id: Id | None
    record: Json[Sighting]

    @property
    def is_marked(self) -> bool:
        """A reviewer pointed at it, so its box is only a square round that point."""
        return self.record.model.startswith("Marked by ")


class ArchivedPicture(Record):
    sighting_id: Id
    kind: str
    box: Box | None
    jpeg: bytes


class ArchivedFootprint(Record):
    aircraft_id: Id
    record: Json[Footprint]


class ArchivedKeyframe(Record):
    frame_id: Id
    time: AwareDatetime
    camera: Json[Camera] | None
    corners: Annotated[list[tuple[Longitude, Latitude]], Field(min_length=4, max_length=4)] | None


def table_file(table: str) -> str:
    return f"{table}.jsonl"


def keyframe_file(frame_id: str) -> str:
    return f"keyframes/{frame_id}.jpg"


class Archive:
    def __init__(self, file: ZipFile) -> None:
        self._file = file
        fields = json.loads(self._member(MANIFEST_FILE))
        if not isinstance(fields, dict) or fields.get("skysweep_archive") != VERSION:
            raise InputError(f"only Skysweep archives of version {VERSION} can be opened")
        self.manifest = Manifest.model_validate(fields)

    def rows(self, table: str, shape: type[Row]) -> Iterator[Row]:
        with self._file.open(table_file(table)) as lines:
            while line := lines.readline(MAX_DELIVERY_BYTES):
                yield shape.model_validate_json(line)

    def keyframe_jpeg(self, frame_id: str) -> bytes:
        return self._member(keyframe_file(frame_id))

    def _member(self, name: str) -> bytes:
        if self._file.getinfo(name).file_size > MAX_DELIVERY_BYTES:
            raise ValueError(f"{name} is too large")
        return self._file.read(name)


@contextmanager
def opened_archive(path: Path) -> Iterator[Archive]:
    """Damage met inside the `with`, a ValueError included, comes out as an InputError."""
    try:
        with opened_zip(path) as file:
            yield Archive(file)
    except ValidationError as error:
        raise InputError.invalid("the archive is damaged", error) from None
    except (KeyError, ValueError) as error:
        raise InputError(f"this is not a whole Skysweep archive: {error}") from None
