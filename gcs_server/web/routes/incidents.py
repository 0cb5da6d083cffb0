from typing import Annotated

from fastapi import APIRouter, Query
from sqlalchemy import or_

from gcs_server.incidents.incidents import IncidentRow
from gcs_server.incidents.log import LogRow, entries
from gcs_server.incidents.zones import NewZone, ZoneRow
from gcs_server.schema import Name, Schema
from gcs_server.storage.tables import LogEntry
from gcs_server.web.dependencies import MayOperate, MayReview, MayView, TheStation
from sweep_core.records.base import Id

router = APIRouter(tags=["incidents"])
LOG_PAGE = 200


class NewIncident(Schema):
    name: Name
    exercise: bool = False
    move_aircraft: bool = False


class IncidentEdit(Schema):
    name: Name | None = None
    closed: bool | None = None


class Created(Schema):
    id: str


@router.get("/incidents")
def incidents(station: TheStation, _: MayView) -> list[IncidentRow]:
    return station.incidents.all()


@router.post("/incidents")
def open_incident(body: NewIncident, station: TheStation, user: MayOperate) -> Created:
    return Created(id=station.incidents.open(body.name, body.exercise, body.move_aircraft, user))


@router.patch("/incidents/{incident_id}", status_code=204)
def edit_incident(incident_id: Id, body: IncidentEdit, station: TheStation, user: MayOperate) -> None:
    station.incidents.edit(incident_id, body.name, body.closed, user)


@router.get("/incidents/{incident_id}/log")
def log(
    incident_id: Id,
    station: TheStation,
    _: MayView,
    before: Annotated[int, Query(ge=0, lt=2**31)] = 2**31 - 1,
) -> list[LogRow]:
    """Newest first, a page at a time, with what concerns the whole station."""
    concerned = or_(LogEntry.incident_id == incident_id, LogEntry.incident_id.is_(None))
    with station.database.read() as session:
        return entries(session, concerned, LogEntry.id < before, limit=LOG_PAGE)


@router.post("/incidents/{incident_id}/zones")
def add_zone(incident_id: Id, body: NewZone, station: TheStation, user: MayReview) -> ZoneRow:
    return station.zoning.add(incident_id, body, user)


@router.delete("/zones/{zone_id}", status_code=204)
def remove_zone(zone_id: Id, station: TheStation, user: MayReview) -> None:
    station.zoning.remove(zone_id, user)
