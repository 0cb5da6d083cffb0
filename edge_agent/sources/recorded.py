"""A flight as it comes off the card: a lazy stream of its frames, in flat memory."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from edge_agent.sources.album import Album
from edge_agent.sources.companions import Companions
from edge_agent.sources.pending import PendingFrame, Skipped
from edge_agent.sources.photo import Geometry, geometry_of
from sweep_core.errors import InputError, one_line
from sweep_core.formats.camera_file import CameraFile
from sweep_core.formats.pictures.listing import Entry, list_entries
from sweep_core.formats.pictures.photo_file import peek
from sweep_core.geo.casting import TERRAIN_REACH_M
from sweep_core.geo.terrain import Terrain, prepared_folder

if TYPE_CHECKING:
    from edge_agent.sources.video import Video

__all__ = ["PendingFrame", "Recording", "Skipped"]

TERRAIN_SAMPLES = 50


class Recording:
    """Raises `InputError` at once for a path, log, camera file or terrain that is missing or wrong."""

    def __init__(
        self,
        paths: Sequence[Path],
        telemetry: Path | None = None,
        camera: Path | CameraFile | None = None,
        terrain: Terrain | None = None,
    ) -> None:
        self.entries, self._terrain = list_entries(paths), terrain
        self._companions = Companions(list(paths), telemetry, camera)
        self._albums: dict[Path, tuple[Album, int]] = {}
        self._album_in_hand: Album | None = None
        self._videos: dict[Path, Video] = {}
        self._video_count = sum(entry.kind == "video" for entry in self.entries)
        photos = sorted(
            (entry for entry in self.entries if entry.kind == "photo"), key=lambda e: e.path.parent
        )
        for _, entries in groupby(photos, key=lambda entry: entry.path.parent):
            album = Album(list(entries), self._companions)
            self._albums.update((entry.path, (album, index)) for index, entry in enumerate(album.entries))
        if terrain and terrain.name != str(prepared_folder()):
            self._check_terrain(terrain)

    @property
    def notes(self) -> list[str]:
        """Companions found, and clocks and mounts corrected, so far."""
        return self._companions.notes

    @property
    def placing_files(self) -> list[Path]:
        """The terrain, log and camera files that have a say in where things are."""
        files = self._companions.files(entry.path.parent for entry in self.entries)
        return files + (self._terrain.files if self._terrain else [])

    @property
    def estimated_frames(self) -> int:
        count = len(self.entries)
        for entry in (entry for entry in self.entries if entry.kind == "video"):
            with contextlib.suppress(Exception):  # It is reported when its turn comes.
                file = self._video(entry).file
                count += max(round(file.duration_s * file.rate) - 1, 0)
        return count

    def __iter__(self) -> Iterator[PendingFrame | Skipped]:
        for entry in self.entries:
            yield from self.read(entry)

    def read(self, entry: Entry, from_s: float = 0) -> Iterator[PendingFrame | Skipped]:
        """One file's frames; of a video, those from that second on."""
        if entry.kind == "photo":
            album, index = self._albums[entry.path]
            if self._album_in_hand and self._album_in_hand is not album:
                self._album_in_hand.forget()
            self._album_in_hand = album
            yield PendingFrame(entry.name, 0, partial(album.frame, index))
        elif entry.kind == "video":
            try:
                yield from self._video(entry).pending(from_s)
            except Exception as error:  # One strange file must not keep the rest from being read.
                yield Skipped(entry.name, one_line(error))
            self._videos.pop(entry.path, None)
        else:
            yield Skipped(entry.name, entry.reason)

    def geometry(self, entry: Entry, frame: int = 0) -> Geometry:
        """The lens and pose of a photo, or of one frame of a video."""
        if entry.kind == "skipped":
            raise InputError(entry.reason)
        if entry.kind == "video":
            video = self._video(entry)
            return video.geometry(video.file.time_of(frame))
        album, index = self._albums[entry.path]
        return album.geometry(index)

    def _video(self, entry: Entry) -> "Video":
        from edge_agent.sources.video import Video  # FFmpeg is loaded only for a video

        if entry.path not in self._videos:
            self._videos[entry.path] = Video(entry, self._companions, self._video_count == 1)
        return self._videos[entry.path]

    def _check_terrain(self, terrain: Terrain) -> None:
        """A model of some other place would otherwise be passed over in silence."""
        elsewhere = None
        for place in self._places():
            if terrain.grid_at(*place, TERRAIN_REACH_M):
                return
            elsewhere = place
        if elsewhere:
            where = "{:.4f}, {:.4f}".format(*elsewhere)
            raise InputError(f"{terrain.name}: this terrain does not cover the flight, at {where}")

    def _places(self) -> Iterator[tuple[float, float]]:
        if log := self._companions.given_log:
            yield from (
                (lat, lon) for lat, lon, _, _ in log.track.positions.table()[:: log.positions // 50 + 1]
            )
        for entry in self.entries[:: len(self.entries) // TERRAIN_SAMPLES + 1]:
            with contextlib.suppress(InputError, OSError):
                geometry = geometry_of(peek(entry.path), entry.name, None) if entry.kind == "photo" else None
                if pose := (geometry or self.geometry(entry)).pose:
                    yield pose.lat, pose.lon
