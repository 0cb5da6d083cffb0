"""The live feed is a run of short streams: each passes any proxy and phone, and checks the sign-in afresh."""

import zlib
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from gcs_server.incidents.feed import Changes, FootprintPage
from gcs_server.web.dependencies import MayFollow, MayView, TheStation
from sweep_core.records.base import Id

router = APIRouter(tags=["feed"])
Since = Annotated[int, Query(ge=0, lt=2**62)]
MAX_FOLLOW_S = 5
JSON_LINES = "application/x-ndjson"


@router.get(
    "/incidents/{incident_id}/changes", response_model=Changes, responses={200: {"content": {JSON_LINES: {}}}}
)
async def changes(
    incident_id: Id,
    request: Request,
    station: TheStation,
    user: MayFollow,
    since: Since = 0,
    follow_s: Annotated[float, Query(ge=0, le=MAX_FOLLOW_S)] = 0,
    viewing: Id | None = None,
) -> Response:
    """What has changed after `since`. For `follow_s` more seconds, each further change adds a line."""
    station.feed.presence.note(user, viewing)
    lines = request.app.state.live_feed.lines(incident_id, since, follow_s, user)
    first = await anext(lines)  # A refusal must come before the answer starts.
    if not follow_s:
        await lines.aclose()
        return Response(first, media_type="application/json")
    answer, headers = _starting_with(first, lines), {"x-accel-buffering": "no"}
    if "gzip" in request.headers.get("accept-encoding", ""):
        answer, headers["content-encoding"] = _gzipped(answer), "gzip"
    return StreamingResponse(answer, headers=headers, media_type=JSON_LINES)


async def _starting_with(first: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield first
    async for line in rest:
        yield line


async def _gzipped(lines: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The middleware's gzip holds lines back in the releases that Python 3.10 gets."""
    packer = zlib.compressobj(1, wbits=16 + zlib.MAX_WBITS)
    async for line in lines:
        yield packer.compress(line) + packer.flush(zlib.Z_SYNC_FLUSH)
    yield packer.flush()


@router.get("/incidents/{incident_id}/footprints")
def footprints(incident_id: Id, station: TheStation, _: MayView, since: Since = 0) -> FootprintPage:
    """Ask again from `change` until it reaches the feed's `coverage_change`."""
    return station.feed.footprints(incident_id, since)
