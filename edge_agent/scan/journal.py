"""What a scan has found so far. It is on disk, so that memory stays flat and a scan can resume."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from edge_agent.pipeline.search import Findings
from edge_agent.scan.steps import Job, Step
from edge_agent.sources.pending import Skipped
from sweep_core.errors import SkysweepError
from sweep_core.records.footprint import Footprint
from sweep_core.records.sighting import Picture, Sighting

# The tracker may have been holding back a doubtful box from these last seconds of an interrupted video.
REWIND_S = 10.0

_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS files (
    key TEXT PRIMARY KEY, name TEXT, turn INTEGER, ended INTEGER, reached_s REAL);
CREATE TABLE IF NOT EXISTS frames (
    key TEXT, number INTEGER, model TEXT, backend TEXT, notes TEXT, boxes TEXT, PRIMARY KEY (key, number));
CREATE TABLE IF NOT EXISTS skipped (key TEXT, reason TEXT, PRIMARY KEY (key, reason));
CREATE TABLE IF NOT EXISTS flight_notes (note TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS footprints (id TEXT, key TEXT, record TEXT, PRIMARY KEY (id, key));
CREATE TABLE IF NOT EXISTS sightings (id TEXT, key TEXT, record TEXT, PRIMARY KEY (id, key));
CREATE TABLE IF NOT EXISTS crops (id TEXT PRIMARY KEY, record TEXT);
UPDATE files SET turn = NULL;
DELETE FROM skipped WHERE key IN (SELECT key FROM files WHERE reached_s IS NULL);
"""


class Journal:
    """Files may end in any order, and are given back in the card's. Those that have gone are left out."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._database = sqlite3.connect(path, timeout=0)
        try:
            self._database.executescript(_SCHEMA)
        except sqlite3.DatabaseError as error:
            self._database.close()
            raise SkysweepError(
                f"{path}: {error}; unless another scan is writing there, delete that file"
            ) from error

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, _: object, error: BaseException | None, *__: object) -> None:
        self._database.close()
        if isinstance(error, sqlite3.OperationalError):  # As when the disk is full.
            raise SkysweepError(
                f"{self._path}: {error}; mend that, and run the same command to go on"
            ) from error

    def begin(self, jobs: Sequence[Job]) -> list[Job]:
        """What is left of these jobs. A file of which nothing could be searched is tried again."""
        with self._database as database:
            database.executemany(
                "INSERT INTO files (key, name, turn) VALUES (?, ?, ?) "
                "ON CONFLICT (key) DO UPDATE SET turn = excluded.turn",
                ((job.key, job.entry.name, turn) for turn, job in enumerate(jobs, 1)),
            )
        begun = self._database.execute("SELECT key, ended, reached_s FROM files WHERE reached_s IS NOT NULL")
        from_s = {key: None if ended else max(reached_s - REWIND_S, 0) for key, ended, reached_s in begun}
        return [replace(job, from_s=s) for job in jobs if (s := from_s.get(job.key, 0)) is not None]

    def add(self, step: Step) -> None:
        key, frame = step.job.key, step.frame
        with self._database as database:
            if frame and step.findings:
                notes, boxes = json.dumps(frame.notes), json.dumps(step.findings.detections.as_lists())
                row = key, frame.index, frame.model, frame.backend, notes, boxes
                database.execute("REPLACE INTO frames VALUES (?, ?, ?, ?, ?, ?)", row)
                database.execute("UPDATE files SET reached_s = ? WHERE key = ?", (frame.time_s, key))
            if step.findings:
                self._add_findings(key, step.findings)
            if step.skipped:
                database.execute("INSERT OR IGNORE INTO skipped VALUES (?, ?)", (key, step.skipped))
            if step.ends_job:
                database.execute("UPDATE files SET ended = reached_s IS NOT NULL WHERE key = ?", (key,))
            notes_rows = ((note.encode(errors="replace").decode(),) for note in step.flight_notes)
            database.executemany("INSERT OR IGNORE INTO flight_notes VALUES (?)", notes_rows)

    def frame_count(self) -> int:
        query = "SELECT count(*) FROM frames JOIN files USING (key) WHERE turn"
        return int(self._database.execute(query).fetchone()[0])

    def detectors(self) -> list[tuple[str, str]]:
        """Each model with its backend."""
        query = "SELECT DISTINCT model, backend FROM frames JOIN files USING (key) WHERE turn"
        return self._database.execute(query).fetchall()

    def skipped(self) -> list[Skipped]:
        return [Skipped(*row) for row in self._in_order("skipped", "name, reason")]

    def flight_notes(self) -> list[str]:
        return [note for (note,) in self._database.execute("SELECT note FROM flight_notes ORDER BY note")]

    def frame_notes(self) -> Iterator[tuple[str, str]]:
        """Each with its file's name."""
        for name, notes in self._in_order("frames", "name, notes", "number"):
            yield from ((name, note) for note in json.loads(notes))

    def detections(self) -> Iterator[dict[str, Any]]:
        for name, number, boxes in self._in_order("frames", "name, number, boxes", "number"):
            for box, score in zip(*json.loads(boxes), strict=True):
                yield {"file_name": name, "frame": number, "bbox": box, "score": score}

    def footprints(self) -> Iterator[Footprint]:
        return (Footprint.model_validate_json(row[0]) for row in self._in_order("footprints", "record"))

    def sightings(self) -> Iterator[Sighting]:
        return (Sighting.model_validate_json(row[0]) for row in self._in_order("sightings", "record"))

    def sighting(self, sighting_id: str) -> Sighting:
        query = "SELECT record FROM sightings JOIN files USING (key) WHERE id = ? AND turn ORDER BY turn"
        return Sighting.model_validate_json(self._database.execute(query, (sighting_id,)).fetchone()[0])

    def crop(self, sighting_id: str) -> Picture | None:
        row = self._database.execute("SELECT record FROM crops WHERE id = ?", (sighting_id,)).fetchone()
        return Picture.model_validate_json(row[0]) if row else None

    def _add_findings(self, key: str, findings: Findings) -> None:
        self._database.executemany(
            "REPLACE INTO footprints VALUES (?, ?, ?)",
            ((seen.frame_id, key, seen.model_dump_json()) for seen in findings.footprints),
        )
        self._database.executemany(
            "REPLACE INTO sightings VALUES (?, ?, ?)",
            ((sighting.id, key, sighting.model_dump_json()) for sighting in findings.sightings),
        )
        self._database.executemany(
            "REPLACE INTO crops VALUES (?, ?)",
            ((p.sighting_id, p.model_dump_json()) for p in findings.pictures if p.kind == "crop"),
        )

    def _in_order(self, table: str, columns: str, within_file: str = "rowid") -> Iterator[Any]:
        rows = f"SELECT {columns} FROM {table} JOIN files USING (key) WHERE turn"
        return self._database.execute(f"{rows} ORDER BY turn, {table}.{within_file}")
