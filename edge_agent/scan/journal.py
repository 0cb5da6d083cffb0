"""What a scan has found so far. It is on disk, so that memory stays flat and a scan can resume."""

import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edge_agent.pipeline.search import Findings
from sweep_core.errors import SkysweepError
from sweep_core.records.footprint import Footprint
from sweep_core.records.frame import Frame
from sweep_core.records.sighting import Picture, Sighting

_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS frames (key TEXT PRIMARY KEY, turn INTEGER);
CREATE TABLE IF NOT EXISTS settled (key TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS detections (key TEXT PRIMARY KEY, rows TEXT);
CREATE TABLE IF NOT EXISTS footprints (id TEXT PRIMARY KEY, key TEXT, record TEXT);
CREATE TABLE IF NOT EXISTS sightings (id TEXT PRIMARY KEY, key TEXT, record TEXT);
CREATE TABLE IF NOT EXISTS crops (id TEXT PRIMARY KEY, record TEXT);
UPDATE frames SET turn = NULL;
"""


class Journal:
    """Only frames that this run has come to, searched anew or not, count: files may have gone since."""

    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path, timeout=0)
        try:
            self._database.executescript(_SCHEMA)
        except sqlite3.DatabaseError as error:
            self._database.close()
            raise SkysweepError(
                f"{path}: {error}; unless another scan is writing there, delete that file"
            ) from error
        self.searched_before = frozenset(key for (key,) in self._database.execute("SELECT key FROM settled"))
        self._turn = 0
        self._unsettled: list[tuple[str]] = []

    def close(self) -> None:
        self._database.close()

    def add(self, key: str, frame: Frame, findings: Findings | None, settled: bool) -> None:
        """Frames are searched again on resuming, unless they or a later frame were `settled`."""
        self._unsettled.append((key,))
        self._turn += 1
        with self._database as database:
            database.execute("REPLACE INTO frames VALUES (?, ?)", (key, self._turn))
            if settled:
                database.executemany("REPLACE INTO settled VALUES (?)", self._unsettled)
                self._unsettled.clear()
            if findings is None:
                return
            if len(findings.detections):
                rows = [
                    {"file_name": frame.name, "frame": frame.index, "bbox": box, "score": score}
                    for box, score in zip(*findings.detections.as_lists(), strict=True)
                ]
                database.execute("REPLACE INTO detections VALUES (?, ?)", (key, json.dumps(rows)))
            database.executemany(
                "REPLACE INTO footprints VALUES (?, ?, ?)",
                ((seen.frame_id, key, seen.model_dump_json()) for seen in findings.footprints),
            )
            database.executemany(
                "REPLACE INTO sightings VALUES (?, ?, ?)",
                ((sighting.id, key, sighting.model_dump_json()) for sighting in findings.sightings),
            )
            database.executemany(
                "REPLACE INTO crops VALUES (?, ?)",
                ((p.sighting_id, p.model_dump_json()) for p in findings.pictures if p.kind == "crop"),
            )

    def frame_count(self) -> int:
        return int(self._database.execute("SELECT count(turn) FROM frames").fetchone()[0])

    def detections(self) -> Iterator[dict[str, Any]]:
        for rows in self._in_order("detections", "rows"):
            yield from json.loads(rows)

    def footprints(self) -> Iterator[Footprint]:
        return map(Footprint.model_validate_json, self._in_order("footprints", "record"))

    def sightings(self) -> Iterator[Sighting]:
        return map(Sighting.model_validate_json, self._in_order("sightings", "record"))

    def sighting(self, sighting_id: str) -> Sighting:
        (record,) = self._database.execute(
            "SELECT record FROM sightings WHERE id = ?", (sighting_id,)
        ).fetchone()
        return Sighting.model_validate_json(record)

    def crop(self, sighting_id: str) -> Picture | None:
        row = self._database.execute("SELECT record FROM crops WHERE id = ?", (sighting_id,)).fetchone()
        return Picture.model_validate_json(row[0]) if row else None

    def _in_order(self, table: str, column: str) -> Iterator[str]:
        query = (
            f"SELECT {column} FROM {table} JOIN frames USING (key) "
            f"WHERE turn > 0 ORDER BY turn, {table}.rowid"
        )
        return (value for (value,) in self._database.execute(query))
