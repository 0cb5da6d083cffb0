"""Places sightings by terrain and calibrations that the aircraft lacked, and which may come late."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import select

from gcs_server.hits.summary import hits_by_id, summarise
from gcs_server.ingest.deliveries import SIGHTINGS_BY_ID, fill_sighting
from gcs_server.storage import tables
from gcs_server.storage.database import UNAVAILABLE, Database
from sweep_core.errors import InputError
from sweep_core.formats.recalibrations import stored_recalibrations
from sweep_core.geo.locate import placed_again
from sweep_core.geo.remounting import Recalibration, recalibrated
from sweep_core.geo.terrain import Terrain, find_terrain, prepared_folder, terrain_files
from sweep_core.records.base import derived_id
from sweep_core.records.delivery import Delivery
from sweep_core.records.sighting import Sighting

CHECK_EVERY_S = 5
# Few enough that deliveries wait only a moment for the database.
BATCH = 100

_MOST_URGENT_FIRST = (
    select(tables.Sighting.id, tables.Sighting.incident_id)
    .join(tables.Hit, tables.Hit.id == tables.Sighting.hit_id)
    .join(tables.Incident, tables.Incident.id == tables.Hit.incident_id)
    .where(tables.Incident.closed_at.is_(None))
    .order_by(tables.Hit.team_id.is_(None), tables.Hit.rank.desc(), tables.Hit.id)
)

_log = logging.getLogger(__name__)


class LateTerrain:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._terrain: Terrain | None = None
        self._recalibrations: dict[str, Recalibration] = {}
        self._version: str | None = None
        self._placed_version: str | None = None
        self._at_start = True
        self._stopping, self._loaded = threading.Event(), threading.Event()
        self._loaded.set()

    def applied_to(self, sent: Sequence[tuple[str, Delivery]]) -> list[Delivery]:
        """Each delivery comes with its aircraft's id."""
        self._loaded.wait()
        seen = [(aircraft_id, one) for aircraft_id, delivery in sent for one in delivery.sightings]
        better = iter(self._improved(seen))
        return [
            delivery.model_copy(
                update={"sightings": tuple(next(better) or one for one in delivery.sightings)}
            )
            for _, delivery in sent
        ]

    @contextmanager
    def watching(self) -> Iterator[None]:
        thread = threading.Thread(target=self._watch, name="terrain", daemon=True)
        self._stopping.clear()
        self._loaded.clear()
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            thread.join()

    def check(self) -> None:
        """Places the open incidents' sightings again if the terrain or a calibration has changed."""
        version = self._load()
        if version == self._placed_version or not (self._terrain or self._recalibrations):
            return
        # Each worker goes over them itself, since it took sightings without this until a moment ago.
        # A write first waits for the delivery that it may be storing.
        with self._database.write() as writing:
            if self._at_start and writing.setting("terrain") == version:
                self._placed_version = version
                return
        with self._database.read() as session:
            waiting = session.rows(_MOST_URGENT_FIRST)
        rest_s = 0.0
        for start in range(0, len(waiting), BATCH):
            if self._stopping.wait(rest_s):
                return
            started_s = time.monotonic()
            self._place_again({(key.id, key.incident_id) for key in waiting[start : start + BATCH]})
            # With no rest, every request would wait its turn for the interpreter again and again.
            rest_s = time.monotonic() - started_s
        with self._database.write() as session:
            session.merge(tables.Setting(name="terrain", value=version))
        self._placed_version = version

    def _load(self) -> str:
        try:
            files = [(path, path.stat().st_mtime_ns) for path in terrain_files(prepared_folder())]
            self._recalibrations = stored_recalibrations()
            if (version := derived_id(*files, self._recalibrations)) != self._version:
                self._at_start = self._version is None
                self._version, self._terrain = version, None
                self._terrain = find_terrain()
            return version
        finally:
            self._loaded.set()

    def _place_again(self, keys: set[tuple[str, str]]) -> None:
        """Each stays in its hit, which a team may be walking to."""
        with self._database.write() as session:
            found = session.among(SIGHTINGS_BY_ID, {sighting_id for sighting_id, _ in keys})
            rows = [row for (row,) in found if (row.id, row.incident_id) in keys]
            seen = [(row.aircraft_id, Sighting.model_validate_json(row.record)) for row in rows]
            moved = {row: better for row, better in zip(rows, self._improved(seen), strict=True) if better}
            for row, better in moved.items():
                fill_sighting(row, better, row.abridged)
            session.save(moved)
            hits = hits_by_id(session, {row.hit_id for row in moved}).values()
            for incident_id in {hit.incident_id for hit in hits}:
                summarise(session, incident_id, (hit for hit in hits if hit.incident_id == incident_id))

    def _improved(self, seen: Sequence[tuple[str, Sighting]]) -> list[Sighting | None]:
        pairs = [(one, self._recalibrations.get(aircraft_id)) for aircraft_id, one in seen]
        if (terrain := self._terrain) is None:
            return recalibrated(pairs, None)
        try:
            turned = recalibrated(pairs, terrain)
            others = [one for (one, _), done in zip(pairs, turned, strict=True) if not done]
            moved = iter(placed_again(others, terrain))
            return [done or next(moved) for done in turned]
        except InputError as error:  # A damaged tile must not keep a sighting out.
            _log.warning("terrain is not used: %s", error)
            self._terrain = None
            return recalibrated(pairs, None)

    def _watch(self) -> None:
        while not self._stopping.is_set():
            try:
                self.check()
            except UNAVAILABLE:
                pass  # The next check goes on with it.
            except (InputError, OSError) as error:
                _log.warning("terrain or calibration is not used: %s", error)
            self._stopping.wait(CHECK_EVERY_S)
