"""Room on the disk, for everything that is not a sighting."""

import shutil
from pathlib import Path

from gcs_server.errors import DiskFull

RESERVE_BYTES = 512 * 2**20
"""Frames, maps and uploads stop here, so that there is always room for sightings."""


def shortage(folder: Path, wanted_bytes: int = 0) -> str | None:
    if shutil.disk_usage(folder).free - wanted_bytes < RESERVE_BYTES:
        return "the station's disk is too full for frames, maps or uploads; it still takes sightings"
    return None


def require_room(folder: Path, wanted_bytes: int) -> None:
    if problem := shortage(folder, wanted_bytes):
        raise DiskFull(problem)
