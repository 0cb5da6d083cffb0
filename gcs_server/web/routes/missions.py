from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from gcs_server.incidents.zones import ZoneRow
from gcs_server.missions.coverage import CoverageReport
from gcs_server.missions.plans import PlanRow, PlanSettings
from gcs_server.schema import Name
from gcs_server.web.dependencies import MayOperate, MayView, TheStation
from gcs_server.web.transfers import download_headers, received_file
from sweep_core.records.base import Id

router = APIRouter(tags=["missions"])


@router.post("/incidents/{incident_id}/area-files")
async def import_areas(
    incident_id: Id, name: Name, request: Request, station: TheStation, user: MayOperate
) -> list[ZoneRow]:
    """The body is a KML, KMZ, GPX or GeoJSON file."""
    async with received_file(request, station) as path:
        return await run_in_threadpool(station.zoning.add_from_file, incident_id, path, name, user)


@router.post("/incidents/{incident_id}/mission-files")
async def import_mission(
    incident_id: Id, name: Name, request: Request, station: TheStation, user: MayOperate
) -> PlanRow:
    """The body is a QGroundControl `.plan`, or Mission Planner's `.waypoints`."""
    async with received_file(request, station) as path:
        return await run_in_threadpool(station.plans.add_from_file, incident_id, path, name, user)


@router.get("/incidents/{incident_id}/coverage", response_model=CoverageReport)
async def coverage(incident_id: Id, request: Request, _: MayView) -> Response:
    return Response(await request.app.state.coverage.answer(incident_id), media_type="application/json")


@router.get("/incidents/{incident_id}/plans")
def plans(incident_id: Id, station: TheStation, _: MayView) -> list[PlanRow]:
    return station.plans.newest(incident_id)


@router.post("/zones/{zone_id}/plans")
def make_plan(zone_id: Id, body: PlanSettings, station: TheStation, user: MayOperate) -> PlanRow:
    return station.plans.make(zone_id, body, user)


@router.get("/plans/{plan_id}/sorties/{number}/{suffix}", response_class=Response)
def mission_file(
    plan_id: Id,
    number: int,
    suffix: Literal["plan", "waypoints", "kml", "kmz"],
    station: TheStation,
    _: MayView,
    dji_model: str = "m3t",
) -> Response:
    from sweep_core.formats.missions.files import mission_bytes

    sortie = station.plans.sortie(plan_id, number)
    content = mission_bytes(sortie.mission, f".{suffix}", dji_model)
    return Response(content, 200, download_headers(sortie.name, suffix), "application/octet-stream")
