import asyncio
from concurrent.futures import Future

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import ValidationError

from gcs_server.station import Station
from gcs_server.web.dependencies import aircraft_id_of
from sweep_core.errors import InputError
from sweep_core.records.delivery import Delivery, Receipt

router = APIRouter(tags=["agents"])
SMALL_BYTES = 64 * 2**10
"""Reading this much takes less time than handing it to a thread."""


# A fleet calls this hundreds of times a second, and FastAPI's dependencies would cost more than all the rest.
@router.post("/deliveries", response_model=Receipt, openapi_extra={"security": [{"HTTPBearer": []}]})
async def deliver(request: Request) -> Response:
    """Takes a `Delivery` in JSON, and answers once it is on disk. The body is read only for a known token."""
    station: Station = request.app.state.station
    aircraft_id = await aircraft_id_of(request)
    body = await request.body()
    delivery = _parsed(body) if len(body) <= SMALL_BYTES else await run_in_threadpool(_parsed, body)
    stored: Future[Receipt]
    if delivery.keyframes:
        stored = await run_in_threadpool(station.intake.submit, aircraft_id, delivery)
    else:
        stored = station.intake.submit(aircraft_id, delivery)
    receipt = await asyncio.wrap_future(stored)
    request.app.state.metrics.delivered(delivery)
    return Response(receipt.model_dump_json(), media_type="application/json")


def _parsed(body: bytes) -> Delivery:
    try:
        return Delivery.model_validate_json(body)
    except ValidationError as error:
        raise InputError.invalid("the delivery", error) from None
