"""A folder into which a camera, or a program that drives one, saves photos."""

import logging
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from edge_agent.live.clocks import Clock
from sweep_core.formats.pictures.suffixes import PHOTO_SUFFIXES
from sweep_core.records.base import derived_id

SETTLE_S = 0.3
CLOCK_JUMP_S = 0.5
_SUFFIXES = tuple(PHOTO_SUFFIXES)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SavedPhoto:
    key: str
    """Changes when the file does, so that one written again under the same name is searched again."""
    path: Path
    name: str
    saved_s: float | None
    """On the agent's clock. None where the date was set since, or the photo was there before the agent."""


class WatchedFolder:
    """The `journal` remembers what was searched, so that a restart neither repeats nor misses a photo."""

    def __init__(self, folder: Path, journal: Path, clock: Clock) -> None:
        self._folder, self._journal, self._clock = folder, journal, clock
        self._known = set(journal.read_text("ascii", "replace").split()) if journal.exists() else set()
        self._settling: dict[str, tuple[SavedPhoto, float]] = {}
        self._handled: dict[str, tuple[int, int]] = {}
        """The size and time of each file that is known, by its path."""
        self._epoch_s: float | None = None

    @property
    def problem(self) -> str | None:
        return None if self._folder.is_dir() else f"the folder {self._folder} is gone"

    def new_photos(self) -> list[SavedPhoto]:
        """Those that have stopped growing since the last call, oldest first."""
        now_s = self._clock()
        earlier_epoch_s, epoch_s = self._epoch_s, time.time() - now_s
        datable = earlier_epoch_s is not None and abs(epoch_s - earlier_epoch_s) < CLOCK_JUMP_S
        settling = {}
        for path, stat in self._changed_files():
            name = os.fsencode(path.relative_to(self._folder).as_posix()).decode(errors="replace")
            key = derived_id(name, stat.st_size, stat.st_mtime_ns)
            if key in self._known:
                self._handled[str(path)] = stat.st_size, stat.st_mtime_ns
            else:
                photo = SavedPhoto(key, path, name, stat.st_mtime - epoch_s if datable else None)
                settling[key] = self._settling.get(key, (photo, now_s))
        settled = [photo for photo, noticed_s in settling.values() if now_s - noticed_s >= SETTLE_S]
        self._known.update(photo.key for photo in settled)
        self._settling, self._epoch_s = settling, epoch_s
        return settled

    def searched(self, photo: SavedPhoto) -> None:
        try:
            with self._journal.open("a", encoding="ascii") as journal:
                journal.write(f"\n{photo.key}")
        except OSError as error:
            log.warning("%s will be searched again after a restart: %s", photo.name, error.strerror)

    def _changed_files(self) -> list[tuple[Path, os.stat_result]]:
        """A whole day's photos are gone through several times a second, so a known one must cost little."""
        found, folders = [], [str(self._folder)]
        while folders:
            for entry in _entries(folders.pop()):
                with suppress(OSError):  # Renamed or deleted just now.
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    elif entry.name.lower().endswith(_SUFFIXES):
                        stat = entry.stat()
                        if self._handled.get(entry.path) != (stat.st_size, stat.st_mtime_ns):
                            found.append((Path(entry.path), stat))
        return sorted(found, key=lambda file: file[1].st_mtime_ns)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [entry for entry in entries if not entry.name.startswith(".")]
    return []
