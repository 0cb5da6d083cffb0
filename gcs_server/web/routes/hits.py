from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from gcs_server.hits.listing import HitDetail, HitRow
from gcs_server.hits.states import Verdict
from gcs_server.schema import Schema
from gcs_server.web.dependencies import MayFollow, MayReview, MayView, TheStation
from gcs_server.web.transfers import picture_response
from sweep_core.records.base import Id
from sweep_core.records.sighting import PictureKind

router = APIRouter(tags=["hits"])
MAX_AT_ONCE = 500
PAGE, MAX_PAGE = 1000, 10_000
Ids = Annotated[list[Id], Field(min_length=1, max_length=MAX_AT_ONCE)]


class SeenHit(Schema):
    id: Id
    review_change: Annotated[int, Field(ge=0)] = 0


class NewVerdict(Schema):
    verdict: Verdict
    hits: Annotated[list[SeenHit], Field(min_length=1, max_length=MAX_AT_ONCE)]


class Undo(Schema):
    hit_ids: Ids


class Merge(Schema):
    other_id: Id


class Split(Schema):
    sighting_ids: Ids


@router.get("/incidents/{incident_id}/hits")
def hits(
    incident_id: Id,
    station: TheStation,
    _: MayView,
    request: Request,
    response: Response,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = PAGE,
    after_rank: Annotated[float | None, Query(allow_inf_nan=False)] = None,
    after_id: Id = "0" * 16,
) -> list[HitRow]:
    """Most likely to be a person first. Where there are more, the `Link` header names the next page."""
    rows = station.hits.ranked(incident_id, limit + 1, None if after_rank is None else (after_rank, after_id))
    if len(rows) > limit:
        del rows[limit:]
        query = urlencode({"limit": limit, "after_rank": rows[-1].rank, "after_id": rows[-1].id})
        response.headers["link"] = f'<{request.url.path}?{query}>; rel="next"'
    return rows


@router.get("/hits/{hit_id}")
def hit(hit_id: Id, station: TheStation, user: MayFollow) -> HitDetail:
    return station.hits.detail(hit_id, user)


@router.get("/hits/{hit_id}/pictures/{kind}", response_class=Response)
def picture(
    hit_id: Id,
    kind: PictureKind,
    station: TheStation,
    user: MayFollow,
    sighting: Id | None = None,
    v: str = "",
) -> Response:
    return picture_response(station.hits.picture(hit_id, kind, user, sighting), lasting=bool(v))


@router.post("/verdicts")
def judge(body: NewVerdict, station: TheStation, user: MayReview) -> list[HitRow]:
    return station.reviews.judge({seen.id: seen.review_change for seen in body.hits}, body.verdict, user)


@router.post("/verdicts/undo")
def undo(body: Undo, station: TheStation, user: MayReview) -> list[HitRow]:
    return station.reviews.undo(body.hit_ids, user)


@router.post("/hits/{hit_id}/merge")
def merge(hit_id: Id, body: Merge, station: TheStation, user: MayReview) -> HitRow:
    return station.regrouping.merge(hit_id, body.other_id, user)


@router.post("/hits/{hit_id}/split")
def split(hit_id: Id, body: Split, station: TheStation, user: MayReview) -> HitRow:
    return station.regrouping.split(hit_id, body.sighting_ids, user)
