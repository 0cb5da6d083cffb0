"""Files that come in a request's body, and files that go out as pictures or downloads."""

import re
from collections.abc import AsyncIterator, Generator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from urllib.parse import quote

import anyio
from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from gcs_server.imagery.tiles import media_type
from gcs_server.station import Station
from gcs_server.storage.files import require_room
from sweep_core.errors import InputError
from sweep_core.records.base import random_id

LASTING = {"cache-control": "private, max-age=43200"}


@asynccontextmanager
async def received_file(request: Request, station: Station) -> AsyncIterator[Path]:
    """The body in a file, which is deleted afterwards unless it has been moved."""
    if "content-length" not in request.headers:
        raise InputError("a file needs a Content-Length, so that the station can tell whether it has room")
    require_room(station.scratch, int(request.headers["content-length"]))
    path = station.scratch / random_id()
    try:
        async with await anyio.open_file(path, "wb") as file:
            async for chunk in request.stream():
                await file.write(chunk)
        yield path
    finally:
        path.unlink(missing_ok=True)


def picture_response(picture: bytes | None, lasting: bool = True) -> Response:
    """No picture yet is not an error. The page puts a version in the address of one that may be kept."""
    if picture is None:
        return Response(status_code=204)
    return Response(picture, media_type=media_type(picture), headers=LASTING if lasting else None)


class StreamedDownload(StreamingResponse):
    """Closes its source when the download is broken off, or that would keep its database connection."""

    def __init__(
        self, chunks: Generator[bytes, None, None], headers: dict[str, str], media_type: str
    ) -> None:
        super().__init__(chunks, 200, headers, media_type)
        self._chunks = chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with closing(self._chunks):
            await super().__call__(scope, receive, send)


def download_headers(title: str, suffix: str) -> dict[str, str]:
    name = re.sub(r"[^\w-]+", "-", title).strip("-") or "incident"
    return {"content-disposition": f"attachment; filename*=UTF-8''{quote(name)}.{suffix}"}
