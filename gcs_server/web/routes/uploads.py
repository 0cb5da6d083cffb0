from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from gcs_server.schema import Name, Schema
from gcs_server.uploads.jobs import Upload
from gcs_server.web.dependencies import MayOperate, MayView, TheStation
from gcs_server.web.transfers import received_file
from sweep_core.records.base import Id

router = APIRouter(tags=["uploads"])


class NewUpload(Schema):
    name: Name


@router.get("/incidents/{incident_id}/uploads")
def uploads(incident_id: Id, station: TheStation, _: MayView) -> list[Upload]:
    return station.uploads.of(incident_id)


@router.post("/incidents/{incident_id}/uploads")
def begin_upload(incident_id: Id, body: NewUpload, station: TheStation, _: MayOperate) -> Upload:
    return station.uploads.begin(incident_id, body.name)


@router.post("/uploads/{upload_id}/files", status_code=204)
async def add_file(
    upload_id: Id,
    name: Annotated[str, Query(max_length=500)],
    request: Request,
    station: TheStation,
    _: MayOperate,
) -> None:
    """The body is the file."""
    async with received_file(request, station) as path:
        await run_in_threadpool(station.uploads.add_file, upload_id, name, path)


@router.post("/uploads/{upload_id}/search", status_code=204)
def search_upload(upload_id: Id, station: TheStation, user: MayOperate) -> None:
    station.uploads.search(upload_id, user)


@router.post("/uploads/{upload_id}/cancel", status_code=204)
def cancel_upload(upload_id: Id, station: TheStation, user: MayOperate) -> None:
    station.uploads.cancel(upload_id, user)


@router.delete("/uploads/{upload_id}", status_code=204)
def remove_upload(upload_id: Id, station: TheStation, user: MayOperate) -> None:
    station.uploads.remove(upload_id, user)
