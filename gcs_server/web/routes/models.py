from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from gcs_server.registry.deployments import AircraftModels, NewDeployment
from gcs_server.registry.models import ModelCard
from gcs_server.schema import Schema
from gcs_server.web.dependencies import CallingAircraft, MayDeploy, MayRollBack, MayView, TheStation
from gcs_server.web.transfers import received_file
from sweep_core.link.model_orders import ModelAnswer, ModelReport
from sweep_core.records.base import Id

router = APIRouter(tags=["models"])


class Registry(Schema):
    models: list[ModelCard]
    aircraft: list[AircraftModels]


class ModelNotes(Schema):
    text: str


@router.get("/models")
def registry(station: TheStation, _: MayView) -> Registry:
    return Registry(models=station.models.all(), aircraft=station.deployments.all())


@router.post("/models")
async def upload_model(
    request: Request,
    station: TheStation,
    user: MayDeploy,
    name: Annotated[str, Query(max_length=200)] = "the file",
) -> ModelCard:
    """The body is a zip of a bundle's folder."""
    async with received_file(request, station) as path:
        return await run_in_threadpool(station.models.add, path, name, user)


@router.get("/models/{model_id}/notes")
def model_notes(model_id: Id, station: TheStation, _: MayView) -> ModelNotes:
    return ModelNotes(text=station.models.notes(model_id))


@router.delete("/models/{model_id}", status_code=204)
def remove_model(model_id: Id, station: TheStation, user: MayDeploy) -> None:
    station.models.remove(model_id, user)


@router.post("/models/{model_id}/deployments")
def deploy_model(
    model_id: Id, body: NewDeployment, station: TheStation, user: MayDeploy
) -> list[AircraftModels]:
    return station.deployments.deploy(model_id, body, user)


@router.post("/model-rollbacks")
def roll_back_model(body: NewDeployment, station: TheStation, user: MayRollBack) -> list[AircraftModels]:
    return station.deployments.roll_back(body, user)


@router.post("/agent/model", tags=["agents"])
def report_model(report: ModelReport, station: TheStation, aircraft_id: CallingAircraft) -> ModelAnswer:
    return station.deployments.exchange(aircraft_id, report)


@router.get("/agent/models/{model_id}/{name}", tags=["agents"])
def model_file(model_id: Id, name: str, station: TheStation, _: CallingAircraft) -> FileResponse:
    """Takes `Range`, so that a download can go on where it broke off."""
    # Naming an encoding keeps the middleware from packing gigabytes of weights, which do not shrink.
    headers = {"content-encoding": "identity"}
    return FileResponse(station.models.file(model_id, name), 200, headers, "application/octet-stream")
