"""A flight as it comes off the card: a lazy stream of its frames, in flat memory."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from edge_agent.sources.listing import Entry, list_entries
from edge_agent.sources.pending import PendingFrame, Skipped
from edge_agent.sources.photo import frame_of, geometry_of, load
from sweep_core.formats.camera_file import read_camera_file
from sweep_core.formats.logs.reading import read_flight
from sweep_core.geo.terrain import Terrain
from sweep_core.records.frame import Frame

__all__ = ["PendingFrame", "Recording", "Skipped"]


class Recording:
    def __init__(
        self,
        paths: Sequence[Path],
        telemetry: Path | None = None,
        camera: Path | None = None,
        terrain: Terrain | None = None,
    ) -> None:
        self._entries = list_entries(paths)
        self._camera_file = read_camera_file(camera) if camera else None
        self._log = read_flight(telemetry) if telemetry else None
        self.estimated_frames = len(self._entries)

    def __iter__(self) -> Iterator[PendingFrame | Skipped]:
        for entry in self._entries:
            if entry.kind == "photo":
                yield PendingFrame(entry.name, 0, partial(self._photo, entry))
            else:
                yield Skipped(entry.name, entry.reason or "video cannot be read")

    def _photo(self, entry: Entry) -> Frame:
        data, tags = load(entry.path)
        geometry = geometry_of(tags, entry.path.name, self._camera_file)
        if self._log and geometry.stamp:
            mount = self._camera_file and self._camera_file.mount
            geometry = geometry.on_track(self._log.track, geometry.stamp.unix_s, mount)
        return frame_of(data, tags, geometry, entry.name, self._camera_file)
