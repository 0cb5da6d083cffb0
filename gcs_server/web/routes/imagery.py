from typing import Annotated

from fastapi import APIRouter, Depends, Path, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from gcs_server.hits.listing import HitRow
from gcs_server.hits.marks import mark_person
from gcs_server.imagery.base_maps import MapRow
from gcs_server.imagery.keyframes import FrameRow
from gcs_server.imagery.tiles import MAX_ZOOM, Tile
from gcs_server.schema import Name, Schema
from gcs_server.web.dependencies import (
    MayAdminister,
    MayOperate,
    MayReview,
    MayView,
    TheStation,
)
from gcs_server.web.transfers import LASTING, picture_response, received_file
from sweep_core.records.base import Id, Latitude, Longitude

router = APIRouter(tags=["imagery"])
_TileNumber = Annotated[int, Path(ge=0, lt=2**MAX_ZOOM)]


async def _tile(zoom: Annotated[int, Path(ge=0, le=MAX_ZOOM)], x: _TileNumber, y: _TileNumber) -> Tile:
    return Tile(zoom, x, y)


TheTile = Annotated[Tile, Depends(_tile)]


@router.get("/incidents/{incident_id}/ground/{zoom}/{x}/{y}", response_class=Response)
def ground_tile(incident_id: Id, tile: TheTile, station: TheStation, _: MayView) -> Response:
    return picture_response(station.ground.tile(incident_id, tile), lasting=False)


@router.get("/incidents/{incident_id}/frames")
def frames(
    incident_id: Id,
    station: TheStation,
    _: MayView,
    lat: Latitude | None = None,
    lon: Longitude | None = None,
) -> list[FrameRow]:
    """Every keyframe in time order, or those that show one place."""
    if lat is None or lon is None:
        return station.keyframes.in_order(incident_id)
    return station.keyframes.showing(incident_id, lat, lon)


@router.get("/incidents/{incident_id}/frames/{frame_id}", response_class=Response)
def frame(incident_id: Id, frame_id: Id, station: TheStation, _: MayView) -> Response:
    # In pieces: TLS takes a whole answer at once, and a slow reader would then seem idle and be cut off.
    return FileResponse(
        station.keyframes.file(incident_id, frame_id), headers=LASTING, media_type="image/jpeg"
    )


class Pixel(Schema):
    x: float
    y: float


@router.post("/incidents/{incident_id}/frames/{frame_id}/marks")
def mark(incident_id: Id, frame_id: Id, body: Pixel, station: TheStation, user: MayReview) -> HitRow:
    return mark_person(station.keyframes, incident_id, frame_id, body.x, body.y, user)


@router.delete("/incidents/{incident_id}/pictures", status_code=204)
def purge(incident_id: Id, station: TheStation, user: MayAdminister) -> None:
    station.purge_pictures(incident_id, user)


@router.post("/maps")
async def add_map(name: Name, request: Request, station: TheStation, user: MayOperate) -> MapRow:
    """The body is an MBTiles, PMTiles or GeoTIFF file."""
    async with received_file(request, station) as path:
        return await run_in_threadpool(station.maps.add, path, name, user)


@router.delete("/maps/{map_id}", status_code=204)
def remove_map(map_id: Id, station: TheStation, user: MayOperate) -> None:
    station.maps.remove(map_id, user)


@router.get("/maps/{map_id}/{zoom}/{x}/{y}", response_class=Response)
def map_tile(map_id: Id, tile: TheTile, station: TheStation, _: MayView) -> Response:
    return picture_response(station.maps.tile(map_id, tile))
