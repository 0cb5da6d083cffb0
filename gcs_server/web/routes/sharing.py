from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse

from gcs_server.sharing.archive import archive_chunks, open_archive
from gcs_server.sharing.exports import Selection, export_of
from gcs_server.sharing.report import REPORT_POLICY, handover_report
from gcs_server.storage.tables import Incident
from gcs_server.web.dependencies import MayArchive, MayOperate, MayView, TheStation
from gcs_server.web.routes.incidents import Created
from gcs_server.web.transfers import StreamedDownload, download_headers, received_file
from sweep_core.formats.exports.files import FORMATS, FormatName
from sweep_core.records.base import Id

router = APIRouter(tags=["sharing"])


@router.get("/incidents/{incident_id}/exports/{form}", response_class=Response)
def export(
    incident_id: Id, form: FormatName, station: TheStation, _: MayView, hits: Selection = "not_dismissed"
) -> Response:
    with station.database.read() as session:
        gathered = export_of(session, incident_id, hits)
    return Response(
        FORMATS[form].write(gathered), 200, download_headers(gathered.title, form), FORMATS[form].media_type
    )


@router.get("/incidents/{incident_id}/report", response_class=HTMLResponse)
def report(incident_id: Id, station: TheStation, user: MayView) -> Response:
    return HTMLResponse(
        handover_report(station, incident_id, user), headers={"content-security-policy": REPORT_POLICY}
    )


@router.get("/incidents/{incident_id}/archive", response_class=Response)
def archive(incident_id: Id, station: TheStation, user: MayArchive) -> Response:
    with station.database.read() as session:
        name = session.find(Incident, incident_id).name
    headers = download_headers(name, "skysweep.zip")
    return StreamedDownload(archive_chunks(station.keyframes, incident_id, user), headers, "application/zip")


@router.post("/archives")
async def import_archive(request: Request, station: TheStation, user: MayOperate) -> Created:
    """The body is the archive."""
    async with received_file(request, station) as path:
        return Created(id=await run_in_threadpool(open_archive, station.keyframes, path, user))
