from typing import Annotated

from fastapi import APIRouter, Depends, Path, Response

from gcs_server.imagery.keyframes import FrameRow
from gcs_server.imagery.tiles import MAX_ZOOM, Tile
from gcs_server.storage.tables import Keyframe
from gcs_server.web.dependencies import MayView, TheStation, picture_response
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
    with station.database.read() as session:
        session.find(Keyframe, frame_id, incident_id)
    return picture_response(station.keyframes.path(frame_id).read_bytes())
