"""Whole frames from the flight: a row each in the database, and the JPEG in a file."""

import io
import os
import tempfile
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from sqlalchemy import select

from gcs_server.errors import NotFound
from gcs_server.imagery.projection import MAX_SPAN_DEG, is_mappable, level_ground_corners, plane_of
from gcs_server.schema import Schema
from gcs_server.storage import tables
from gcs_server.storage.database import Database, Writing
from gcs_server.storage.files import require_room
from sweep_core.errors import InputError
from sweep_core.files import move_over
from sweep_core.records.delivery import Keyframe
from sweep_core.records.frame import Image

MAX_PIXELS = 80_000_000
_REDUCTIONS = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}


class FrameRow(Schema):
    frame_id: str
    name: str
    time: datetime
    width: int
    height: int
    spot: tuple[float, float] | None = None
    """Where the place that was asked for is, in pixels."""


@dataclass(frozen=True)
class Keyframes:
    database: Database
    folder: Path

    def path(self, frame_id: str) -> Path:
        return self.folder / frame_id[:2] / f"{frame_id}.jpg"

    def file(self, incident_id: str, frame_id: str) -> Path:
        with self.database.read() as session:
            session.find(tables.Keyframe, frame_id, incident_id)
        if not self.path(frame_id).is_file():  # A purge erases the files before the rows.
            raise NotFound("that frame has been erased")
        return self.path(frame_id)

    def image(self, frame_id: str, reduction: int = 1) -> Image | None:
        """`reduction` is a power of two. None if the file is damaged or gone."""
        if not self.path(frame_id).exists():
            return None
        flags = _REDUCTIONS[min(reduction, 8)] | cv2.IMREAD_IGNORE_ORIENTATION
        image = cv2.imdecode(np.fromfile(self.path(frame_id), np.uint8), flags)
        if image is not None and reduction > 8:
            size = [max(1, side * 8 // reduction) for side in image.shape[1::-1]]
            image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        return None if image is None else np.asarray(image, np.uint8)

    def save_file(self, frame_id: str, jpeg: bytes) -> tuple[int, int]:
        """Returns width and height. Comes before the transaction, which a big file would hold up."""
        path = self.path(frame_id)
        size = _jpeg_size(path.read_bytes() if path.exists() else jpeg, frame_id)
        if not path.exists():
            require_room(self.folder, len(jpeg))
            path.parent.mkdir(exist_ok=True)
            _write_durably(path, jpeg)
        return size

    def store(
        self, session: Writing, incident_id: str, aircraft_id: str, keyframe: Keyframe, size: tuple[int, int]
    ) -> None:
        if session.get(tables.Keyframe, (keyframe.frame_id, incident_id)):
            return
        row = tables.Keyframe(
            frame_id=keyframe.frame_id,
            incident_id=incident_id,
            aircraft_id=aircraft_id,
            name=keyframe.frame_name.replace("\0", ""),
            time=keyframe.time,
            width=size[0],
            height=size[1],
        )
        if keyframe.camera and keyframe.pose:
            row.camera, row.pose = keyframe.camera.model_dump_json(), keyframe.pose.model_dump_json()
            corners = np.array(keyframe.corners or level_ground_corners(keyframe.camera, keyframe.pose))
            if is_mappable(keyframe.camera, corners):
                row.corners = corners.tolist()
                row.west, row.south = corners.min(axis=0).tolist()
                row.east, row.north = corners.max(axis=0).tolist()
        session.add(row)
        session.find(tables.Incident, incident_id).imagery_change = session.change

    def in_order(self, incident_id: str) -> list[FrameRow]:
        stored = tables.Keyframe
        columns = stored.frame_id, stored.name, stored.time, stored.width, stored.height
        with self.database.read() as session:
            rows = session.execute(
                select(*columns).where(stored.incident_id == incident_id).order_by(stored.time, stored.name)
            )
            return [FrameRow.model_validate(row) for row in rows]

    def covering(
        self, incident_id: str, west: float, south: float, east: float, north: float
    ) -> list[tables.Keyframe]:
        stored = tables.Keyframe
        query = select(stored).where(
            stored.incident_id == incident_id,
            stored.south.between(south - MAX_SPAN_DEG, north),
            stored.north >= south,
            stored.west <= east,
            stored.east >= west,
        )
        with self.database.read() as session:
            return list(session.scalars(query.order_by(stored.time)))

    def showing(self, incident_id: str, lat: float, lon: float) -> list[FrameRow]:
        rows = []
        for stored in self.covering(incident_id, lon, lat, lon, lat):
            across, down = plane_of(stored).to_image(np.array([lat]), np.array([lon]))[0].tolist()
            if 0 <= across <= 1 and 0 <= down <= 1:
                spot = across * stored.width, down * stored.height
                rows.append(FrameRow.model_validate(stored).model_copy(update={"spot": spot}))
        return rows


def _jpeg_size(jpeg: bytes, frame_id: str) -> tuple[int, int]:
    try:
        width, height = PIL.Image.open(io.BytesIO(jpeg), formats=["JPEG"]).size
    except (OSError, PIL.Image.DecompressionBombError):
        raise InputError(f"keyframe {frame_id} is not a usable JPEG") from None
    if width * height > MAX_PIXELS:
        raise InputError(f"keyframe {frame_id} has more than {MAX_PIXELS // 10**6} megapixels")
    return width, height


def _write_durably(path: Path, data: bytes) -> None:
    descriptor, draft = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        move_over(Path(draft), path)
    finally:
        Path(draft).unlink(missing_ok=True)
    if os.name == "posix":  # Windows cannot open a folder, and journals the rename itself.
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)
