from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import ValidationError

from gcs_server.web.dependencies import TheStation
from sweep_core.errors import InputError
from sweep_core.records.delivery import Delivery, Receipt

router = APIRouter(tags=["agents"])


def _aircraft_id(
    station: TheStation,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> str:
    return station.fleet.id_of(bearer.credentials if bearer else "")


@router.post("/deliveries")
async def deliver(
    request: Request, station: TheStation, aircraft_id: Annotated[str, Depends(_aircraft_id)]
) -> Receipt:
    """Takes a `Delivery` in JSON, and answers once it is on disk. The body is read only for a known token."""
    body = await request.body()

    def store() -> Receipt:
        try:
            delivery = Delivery.model_validate_json(body)
        except ValidationError as error:
            raise InputError.invalid("the delivery", error) from None
        return station.ingest(aircraft_id, delivery)

    return await run_in_threadpool(store)
