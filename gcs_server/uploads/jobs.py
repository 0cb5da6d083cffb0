"""Each upload is a folder with its files and its state. One at a time is searched, by `skysweep scan`."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import Field

from gcs_server.access.roles import User
from gcs_server.errors import Conflict, NotFound
from gcs_server.fleet.fleet import Fleet
from gcs_server.incidents.incidents import unclosed_incident
from gcs_server.incidents.log import record
from gcs_server.schema import Schema
from gcs_server.storage.database import cause_of
from gcs_server.storage.tables import now
from sweep_core.errors import EXIT_SOME_INPUT_SKIPPED, InputError
from sweep_core.files import move_over
from sweep_core.link.credentials import write_private
from sweep_core.records.base import random_id

_PROGRESS = re.compile(r"searched (\d+)/(\d+) frames")
_UNSAFE_NAME = re.compile(
    r'^\.*$|[\\:*?"<>|\x00-\x1f]|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)|[. ]$', re.IGNORECASE
)
State = Literal["receiving", "queued", "searching", "done", "failed", "cancelled"]


class SkippedFile(Schema):
    file: str
    reason: str


class Upload(Schema):
    id: str
    incident_id: str
    name: str
    started_at: datetime
    state: State = "receiving"
    frames: int = 0
    estimated_frames: int = 0
    hits: int = 0
    skipped: list[SkippedFile] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    problem: str | None = None


class Uploads:
    def __init__(self, fleet: Fleet, folder: Path) -> None:
        self._database, self._fleet, self._folder = fleet.database, fleet, folder
        self._lock = threading.RLock()
        self._searcher = ThreadPoolExecutor(1, "upload")
        self._scans: dict[str, subprocess.Popen[str]] = {}
        self._url: str | None = None
        self._uploads: dict[str, Upload] = {}

    def start(self, url: str) -> None:
        """Once the station is serving. A search that a stop cut short goes on from where it was."""
        self._url = url
        for path in self._folder.glob("*/upload.json"):
            upload = Upload.model_validate_json(path.read_bytes())
            self._uploads[upload.id] = upload
            if upload.state in ("queued", "searching"):
                self._queue(upload)

    def stop(self) -> None:
        with self._lock:
            self._url = None
            for scan in self._scans.values():
                scan.kill()
        self._searcher.shutdown(cancel_futures=True)

    def of(self, incident_id: str) -> list[Upload]:
        with self._lock:
            own = [one.model_copy() for one in self._uploads.values() if one.incident_id == incident_id]
        return sorted(own, key=lambda one: one.started_at, reverse=True)

    def begin(self, incident_id: str, name: str) -> Upload:
        with self._database.read() as session:
            unclosed_incident(session, incident_id)
        upload = Upload(id=random_id(), incident_id=incident_id, name=name, started_at=now())
        (self._folder / upload.id / "files").mkdir(mode=0o700, parents=True)
        with self._lock:
            self._uploads[upload.id] = upload
            self._enter(upload, "receiving")
        return upload

    def add_file(self, upload_id: str, name: str, received: Path) -> None:
        """`name` may hold folders, as on the card."""
        parts = PurePosixPath(name).parts
        if (
            not parts
            or name.startswith("/")
            or any(_UNSAFE_NAME.search(part) or len(part.encode()) > 255 for part in parts)
        ):
            raise InputError(f"{name!r} cannot be a file's name")
        with self._lock:
            self._find(upload_id, "receiving")
            path = self._folder.joinpath(upload_id, "files", *parts)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                if path.exists():
                    raise FileExistsError
            except (FileExistsError, NotADirectoryError):
                raise Conflict(f"this upload already has something called {name}") from None
            move_over(received, path)

    def search(self, upload_id: str, by: User) -> None:
        with self._lock:
            upload = self._find(upload_id, "receiving", "failed", "cancelled")
            self._log(upload, by, f"started a search of {upload.name}")
            self._queue(upload)

    def cancel(self, upload_id: str, by: User) -> None:
        """The hits found so far stay."""
        with self._lock:
            upload = self._find(upload_id, "receiving", "queued", "searching")
            self._enter(upload, "cancelled")
            self._log(upload, by, f"cancelled the search of {upload.name}")
            if scan := self._scans.get(upload_id):
                scan.kill()
                scan.wait()

    def remove(self, upload_id: str, by: User) -> None:
        with self._lock:
            if self._find(upload_id).state in ("queued", "searching"):
                self.cancel(upload_id, by)
            # It stays listed if this fails, as on Windows while a killed scan still holds a file.
            shutil.rmtree(self._folder / upload_id)
            del self._uploads[upload_id]

    def _find(self, upload_id: str, *states: State) -> Upload:
        if not (upload := self._uploads.get(upload_id)):
            raise NotFound("there is no such upload")
        if states and upload.state not in states:
            raise Conflict(f"the upload is {upload.state}")
        return upload

    def _enter(self, upload: Upload, state: State, problem: str | None = None) -> None:
        upload.state, upload.problem = state, problem
        write_private(self._folder / upload.id / "upload.json", upload.model_dump_json())

    def _log(self, upload: Upload, by: User, text: str) -> None:
        with self._database.write() as session:
            record(session, upload.incident_id, by, "upload", text)

    def _queue(self, upload: Upload) -> None:
        self._enter(upload, "queued")
        self._searcher.submit(self._search, upload)

    def _search(self, upload: Upload) -> None:
        try:
            with self._lock:
                if upload.state != "queued" or not self._url:
                    return
                scan = self._scans[upload.id] = self._start_scan(upload, self._url)
                self._enter(upload, "searching")
            last_line = ""
            with scan:
                for last_line in scan.stderr or ():
                    if progress := _PROGRESS.match(last_line):
                        upload.frames, upload.estimated_frames = map(int, progress.groups())
            with self._lock:
                del self._scans[upload.id]
                if self._url and self._uploads.get(upload.id) and self._find(upload.id).state == "searching":
                    self._finish(upload, scan.returncode, last_line)
        except Exception as error:  # Nobody else would see it, and the upload would stay queued for ever.
            upload.state, upload.problem = "failed", cause_of(error)

    def _start_scan(self, upload: Upload, url: str) -> "subprocess.Popen[str]":
        folder = self._folder / upload.id
        write_private(folder / "agent.toml", self._fleet.local_credentials(url, upload.incident_id).to_toml())
        arguments = ["scan", "files", "--out", "out", "--station", url, "--config", "agent.toml"]
        return subprocess.Popen(
            [sys.executable, "-m", "skysweep", *arguments],
            cwd=folder,
            env={**os.environ, "PYTHONIOENCODING": "utf-8", "TTY_COMPATIBLE": "0"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )

    def _finish(self, upload: Upload, exit_status: int, last_line: str) -> None:
        folder = self._folder / upload.id
        if (summary_file := folder / "out" / "summary.json").exists():
            summary = json.loads(summary_file.read_bytes())
            upload.frames, upload.hits, upload.notes = summary["frames"], summary["hits"], summary["notes"]
            upload.skipped = [
                SkippedFile(file=one["file"], reason=one["reason"]) for one in summary["skipped"]
            ]
        if exit_status not in (0, EXIT_SOME_INPUT_SKIPPED):
            said = last_line.strip().removeprefix("skysweep: ") if exit_status > 0 else ""
            self._enter(upload, "failed", said or "the scan was stopped")
            return
        self._enter(upload, "done")
        # The station now holds the hits and the frames, and the card holds the originals.
        for part in ("files", "out"):
            shutil.rmtree(folder / part, ignore_errors=True)
