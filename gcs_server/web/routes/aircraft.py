from fastapi import APIRouter, Request

from gcs_server.fleet.agent_config import agent_config
from gcs_server.fleet.fleet import AircraftRow, NewAircraft
from gcs_server.schema import Schema
from gcs_server.web.dependencies import MayOperate, MayView, TheStation
from sweep_core.records.base import Id

router = APIRouter(tags=["aircraft"])


class AgentConfig(Schema):
    toml: str


class AircraftIncident(Schema):
    incident_id: Id


@router.get("/aircraft")
def aircraft(station: TheStation, _: MayView) -> list[AircraftRow]:
    return station.fleet.all()


@router.post("/aircraft")
def add_aircraft(body: NewAircraft, request: Request, station: TheStation, user: MayOperate) -> AgentConfig:
    return AgentConfig(
        toml=agent_config(station.fleet.add(body.name, request.app.state.url, body.incident_id, user))
    )


@router.put("/aircraft/{aircraft_id}/incident", status_code=204)
def move_aircraft(aircraft_id: Id, body: AircraftIncident, station: TheStation, user: MayOperate) -> None:
    station.fleet.assign(aircraft_id, body.incident_id, user)


@router.delete("/aircraft/{aircraft_id}", status_code=204)
def revoke_aircraft(aircraft_id: Id, station: TheStation, user: MayOperate) -> None:
    station.fleet.revoke(aircraft_id, user)
