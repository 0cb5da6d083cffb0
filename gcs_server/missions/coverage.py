"""Each search area's coverage, kept up to date from the footprints that have arrived since."""

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sqlalchemy import select

from gcs_server.incidents.zones import ZoneRow, zone_rows
from gcs_server.recent import Recent
from gcs_server.schema import Schema
from gcs_server.storage import tables
from gcs_server.storage.database import Database, Reading
from sweep_core.errors import InputError
from sweep_core.records.footprint import Footprint
from sweep_core.search.coverage.assessment import METHOD, SURFACE_SHOWN, Cover, Coverage, State

if TYPE_CHECKING:
    from sweep_core.search.coverage.grid import CoverageGrid

MAX_GRIDS = 64


class AreaCoverage(Schema):
    zone_id: str
    area_m2: float = 0
    shares: dict[State, float] | None = None
    problem: str | None = None


class CoverageReport(Schema):
    change: int
    """It holds every footprint up to this `coverage_change` of the feed."""
    method: str
    areas: list[AreaCoverage]
    features: list[dict[str, Any]]
    """GeoJSON, each with its `state`."""


@dataclass
class _Kept:
    grid: "CoverageGrid"
    change: int = 0


class Coverages:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._grids: Recent[tuple[str, ...], _Kept] = Recent(MAX_GRIDS)

    def report(self, incident_id: str) -> CoverageReport:
        areas, features = [], []
        with self._database.read() as session:
            change = session.find(tables.Incident, incident_id).coverage_change
            zones = zone_rows(session, incident_id)
            for zone in (one for one in zones if one.kind == "search" and one.form == "polygon"):
                try:
                    coverage = self.assess(session, incident_id, zone, zones)
                except InputError as error:
                    areas.append(AreaCoverage(zone_id=zone.id, problem=str(error)))
                else:
                    areas.append(
                        AreaCoverage(zone_id=zone.id, area_m2=coverage.area_m2, shares=coverage.shares)
                    )
                    features += coverage.layer()["features"]
        return CoverageReport(change=change, method=METHOD, areas=areas, features=features)

    def assess(self, session: Reading, incident_id: str, area: ZoneRow, zones: list[ZoneRow]) -> Coverage:
        from sweep_core.geo.terrain import find_terrain, prepared_folder, terrain_files
        from sweep_core.search.coverage.grid import CoverageGrid

        no_fly = [zone for zone in zones if zone.kind == "no_fly"]
        cover = [Cover(shape=zone.shape, kind=zone.kind) for zone in zones if zone.kind in SURFACE_SHOWN]
        hit, stored = tables.Hit, tables.Footprint
        waiting = select(hit).where(hit.incident_id == incident_id, hit.waiting, hit.cell.is_not(None))
        unreviewed: list[Any] = list(
            session.execute(waiting.with_only_columns(hit.lat, hit.lon, hit.radius_m))
        )
        # A zone never changes: it is removed and drawn again. Terrain that comes late may hide ground.
        key = area.id, *(zone.id for zone in no_fly), *map(str, terrain_files(prepared_folder()))
        with self._lock:
            kept = self._grids.get(key) or _Kept(
                CoverageGrid([area.shape], [zone.shape for zone in no_fly], find_terrain())
            )
            self._grids.drop(key)  # A failure below leaves it half fed.
            change = session.find(tables.Incident, incident_id).coverage_change
            newer = select(stored.aircraft_id, stored.record).where(
                stored.incident_id == incident_id, stored.change > kept.change
            )
            for aircraft_id, record in session.execute(newer):
                self._database.give_way()
                kept.grid.add([Footprint.model_validate_json(record)], aircraft_id)
            kept.change = max(kept.change, change)
            return self._grids.keep(key, kept).grid.assess(cover, unreviewed)
