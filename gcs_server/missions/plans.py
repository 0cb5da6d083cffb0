"""An incident's plans: those made for its search zones, and missions imported from files."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError
from sqlalchemy import select

from gcs_server.access.roles import User
from gcs_server.errors import Conflict, NotFound
from gcs_server.incidents.log import record
from gcs_server.incidents.zones import ZoneRow, zone_rows
from gcs_server.missions.coverage import Coverages
from gcs_server.missions.named_files import named_as
from gcs_server.schema import Schema
from gcs_server.storage.database import Database
from gcs_server.storage.tables import Incident, Plan, Zone, now
from sweep_core.errors import InputError
from sweep_core.geo.terrain import prepared_at
from sweep_core.records.area import Shape
from sweep_core.records.base import Latitude, Longitude, random_id
from sweep_core.records.mission import Mission
from sweep_core.search.planning.request import Envelope, FlightPlan, Pattern, SearchPlan, SearchRequest

MAX_LISTED = 20
STORED_PLAN: TypeAdapter[SearchPlan | FlightPlan] = TypeAdapter(SearchPlan | FlightPlan)
Pixels = Annotated[int, Field(ge=64, le=20_000)]


class PlanSettings(Schema):
    """What is left out takes the planner's default."""

    width_px: Pixels
    height_px: Pixels
    horizontal_fov_deg: Annotated[float, Field(ge=2, le=150)]
    person_px: float | None = None
    """By default, what this computer's default model needs."""
    pattern: Pattern | None = None
    home: tuple[Latitude, Longitude] | None = None
    obstacle_height_m: float | None = None
    height_m: float | None = None
    ceiling_m: float | None = None
    speed_m_s: float | None = None
    bearing_deg: float | None = None
    width_m: float | None = None
    endurance_min: float | None = None
    aircraft: int | None = None
    gaps_only: bool = False


class SortieRow(Schema):
    aircraft: int
    duration_s: float
    distance_m: float
    path: list[tuple[float, float]]
    """Longitude first."""


class SearchFacts(Schema):
    pattern: Pattern
    area_m2: float
    covered_share: float
    height_m: float
    follows_terrain: bool
    ground_sample_m: float
    person_px: float


class PlanRow(Schema):
    id: str
    name: str
    made_at: datetime
    search: SearchFacts | None
    """Null for an imported mission."""
    warnings: list[str]
    sorties: list[SortieRow]


class Flyable(NamedTuple):
    incident_id: str
    plan_id: str
    name: str
    mission: Mission
    envelope: Envelope
    layer: int
    """Sorties of one plan are kept apart in height only if these differ."""


@dataclass(frozen=True)
class Plans:
    database: Database
    coverages: Coverages

    def make(self, zone_id: str, settings: PlanSettings, by: User) -> PlanRow:
        from sweep_core.search.coverage.gaps import gap_request
        from sweep_core.search.planning.planner import plan_search

        with self.database.read() as reading:
            stored = reading.find(Zone, zone_id)
            zone, zones = ZoneRow.model_validate(stored), zone_rows(reading, stored.incident_id)
            if zone.kind != "search":
                raise Conflict(f"{zone.name} is not a zone to search")
            request = _request(zone, zones, settings)
            if settings.gaps_only:
                request = gap_request(
                    request, self.coverages.assess(reading, stored.incident_id, zone, zones)
                )
        planned = plan_search(request, prepared_at(*zone.outline[0][::-1]))
        name = f"Gaps in {zone.name}" if settings.gaps_only else zone.name
        deed = f"planned a search: {name}, at {planned.height_m:.0f} m"
        return self._store(stored.incident_id, name, planned, by, deed)

    def add_from_file(self, incident_id: str, upload: Path, name: str, by: User) -> PlanRow:
        """A mission that another ground station made, to be checked and flown like any other."""
        from sweep_core.formats.missions.files import read_mission
        from sweep_core.search.planning.imported import plan_of

        with named_as(upload, name) as path:
            plan = plan_of(read_mission(path))
        return self._store(incident_id, name, plan, by, f"imported the mission {name}")

    def newest(self, incident_id: str) -> list[PlanRow]:
        query = select(Plan).where(Plan.incident_id == incident_id).order_by(Plan.made_at.desc())
        with self.database.read() as session:
            return [_row(plan) for plan in session.scalars(query.limit(MAX_LISTED))]

    def sortie(self, plan_id: str, number: int) -> Flyable:
        """Numbered from 1."""
        with self.database.read() as session:
            plan = session.find(Plan, plan_id)
        planned = FlightPlan.model_validate_json(plan.plan)
        if not 1 <= number <= len(planned.sorties):
            raise NotFound(f"the plan has {len(planned.sorties)} sorties")
        sortie, name = planned.sorties[number - 1], f"{plan.name}, sortie {number}"
        return Flyable(plan.incident_id, plan_id, name, sortie.mission, planned.envelope, sortie.aircraft)

    def no_fly(self, incident_id: str) -> list[Shape]:
        with self.database.read() as session:
            return _no_fly(zone_rows(session, incident_id))

    def _store(self, incident_id: str, name: str, planned: FlightPlan, by: User, deed: str) -> PlanRow:
        plan = Plan(
            id=random_id(), incident_id=incident_id, name=name, made_at=now(), plan=planned.model_dump_json()
        )
        with self.database.write() as session:
            session.find(Incident, incident_id)
            session.add(plan)
            record(session, incident_id, by, "plan", deed)
        return _row(plan)


def _no_fly(zones: list[ZoneRow]) -> list[Shape]:
    """A hole in a search area is a no-fly zone for every flight."""
    holes = [
        Shape(name=f"a hole in {zone.name}", kind="polygon", vertices=tuple(hole), no_fly=True)
        for zone in zones
        for hole in zone.holes
        if zone.kind == "search"
    ]
    return [*(zone.shape for zone in zones if zone.kind == "no_fly"), *holes]


def _request(zone: ZoneRow, zones: list[ZoneRow], settings: PlanSettings) -> SearchRequest:
    from sweep_core.geo.lens import camera_from_fov
    from sweep_core.inference.library import choose_bundle

    given = settings.model_dump(include=set(SearchRequest.model_fields), exclude_none=True)
    if "person_px" not in given:
        given["person_px"] = choose_bundle(None, "colour").manifest.person_px
    camera = camera_from_fov(settings.width_px, settings.height_px, settings.horizontal_fov_deg)
    others = [other for other in zones if other.id != zone.id]
    try:
        return SearchRequest(shapes=(zone.shape,), no_fly=tuple(_no_fly(others)), camera=camera, **given)
    except ValidationError as error:
        raise InputError.invalid("the plan", error) from None


def _row(plan: Plan) -> PlanRow:
    planned = STORED_PLAN.validate_json(plan.plan)
    sorties = [
        SortieRow(
            aircraft=sortie.aircraft,
            duration_s=sortie.duration_s,
            distance_m=sortie.distance_m,
            path=[(item.lon, item.lat) for item in sortie.mission.items if item.has_position],
        )
        for sortie in planned.sorties
    ]
    return PlanRow(
        id=plan.id,
        name=plan.name,
        made_at=plan.made_at,
        search=SearchFacts.model_validate(planned) if isinstance(planned, SearchPlan) else None,
        warnings=list(planned.warnings),
        sorties=sorties,
    )
