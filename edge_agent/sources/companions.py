"""The logs and camera files that go with pictures: those given, or else those that lie beside them."""

import contextlib
import threading
from collections.abc import Iterable
from pathlib import Path

from sweep_core.errors import InputError
from sweep_core.formats.camera_file import CameraFile, read_camera_file
from sweep_core.formats.logs.flight_log import FlightLog
from sweep_core.formats.logs.reading import READERS, read_flight
from sweep_core.geo.track import Mount

CAMERA_FILE_NAMES = ("camera.toml", "camera.json")
LOG_FOLDER_NAMES = ("log", "logs")


class Companions:
    """Looks in a picture's folder and then upwards, as far as the folder that the user named."""

    def __init__(self, roots: list[Path], telemetry: Path | None, camera: Path | CameraFile | None) -> None:
        self.notes: list[str] = []
        self._given = [path for path in (telemetry, camera) if isinstance(path, Path)]
        self.given_camera = read_camera_file(camera) if isinstance(camera, Path) else camera
        self.given_log = read_flight(telemetry) if telemetry else None
        self._roots = [root.resolve() for root in roots if root.is_dir()]
        self._cameras: dict[Path, CameraFile | None] = {}
        self._logs: dict[Path, list[FlightLog]] = {}
        self._lock = threading.Lock()

    def camera_file(self, folder: Path) -> CameraFile | None:
        if self.given_camera:
            return self.given_camera
        with self._lock:
            return next(filter(None, map(self._camera_in, self._upwards(folder))), None)

    def logs(self, folder: Path) -> list[FlightLog]:
        if self.given_log:
            return [self.given_log]
        with self._lock:
            return next(filter(None, map(self._logs_in, self._upwards(folder))), [])

    def files(self, folders: Iterable[Path]) -> list[Path]:
        """Every log and camera file that could have a say in the pictures of these folders, unread."""
        around = {above for folder in set(folders) for above in self._upwards(folder)}
        found = {path for folder in around for path in (*_log_files(folder), _camera_path(folder)) if path}
        return [*self._given, *sorted(filter(Path.is_file, found))]

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _upwards(self, folder: Path) -> list[Path]:
        above = [
            parent for parent in folder.parents if any(parent.is_relative_to(root) for root in self._roots)
        ]
        return [folder, *above]

    def _camera_in(self, folder: Path) -> CameraFile | None:
        if folder not in self._cameras:
            path = _camera_path(folder)
            self._cameras[folder] = read_camera_file(path) if path else None
            if path:
                self.note(f"using the camera file {path}")
        return self._cameras[folder]

    def _logs_in(self, folder: Path) -> list[FlightLog]:
        if folder not in self._logs:
            self._logs[folder] = []
            # Subtitles belong to their own video alone.
            for path in (path for path in _log_files(folder) if path.suffix.lower() != ".srt"):
                try:
                    self._logs[folder].append(read_flight(path))
                except (InputError, OSError) as error:
                    if "no header row" not in str(error):  # Most tables are not logs, and never meant to be.
                        self.note(f"not used: {error}")
        return self._logs[folder]


def mount_for(log: FlightLog, camera_file: CameraFile | None) -> Mount | None:
    """An autopilot's camera looks straight down unless its file says otherwise. A DJI's may look anywhere."""
    if camera_file is None:
        return None
    return camera_file.stated_mount if log.track.always_stabilised else camera_file.mount


def subtitles_beside(video: Path) -> list[Path]:
    """In any letter case, since copying from a card can change it."""
    wanted = video.with_suffix(".srt").name.lower()
    alike = [path for path in _children(video.parent) if path.name.lower() == wanted and path.is_file()]
    return sorted(alike, key=lambda path: path.stem != video.stem)


def _camera_path(folder: Path) -> Path | None:
    return next((path for path in _children(folder) if path.name.lower() in CAMERA_FILE_NAMES), None)


def _log_files(folder: Path) -> list[Path]:
    paths = _children(folder)
    paths += [log for path in paths if path.name.lower() in LOG_FOLDER_NAMES for log in _children(path)]
    return [path for path in paths if path.suffix.lower() in READERS]


def _children(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    return []
