"""The live feed is a long poll: it passes any proxy and phone, and checks the sign-in each time."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool

from gcs_server.incidents.feed import Changes, FootprintPage
from gcs_server.web.dependencies import MayFollow, MayView, TheStation
from sweep_core.records.base import Id

router = APIRouter(tags=["feed"])
Since = Annotated[int, Query(ge=0, lt=2**62)]
MAX_WAIT_S = 5


@router.get("/incidents/{incident_id}/changes")
async def changes(
    incident_id: Id,
    station: TheStation,
    user: MayFollow,
    since: Since = 0,
    wait_s: Annotated[float, Query(ge=0, le=MAX_WAIT_S)] = 0,
    viewing: Id | None = None,
) -> Changes:
    """Answers as soon as anything has changed after `since`, or else after `wait_s`."""
    station.feed.note_viewing(user, viewing)
    loop, changed = asyncio.get_running_loop(), asyncio.Event()

    def wake() -> None:
        with suppress(RuntimeError):  # The server has stopped, which is no reason for a commit to fail.
            loop.call_soon_threadsafe(changed.set)

    station.database.listeners.append(wake)
    try:
        if wait_s and await run_in_threadpool(station.feed.latest_change) == since:
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(changed.wait(), wait_s)
    finally:
        station.database.listeners.remove(wake)
    return await run_in_threadpool(station.feed.changes, incident_id, since, user)


@router.get("/incidents/{incident_id}/footprints")
def footprints(incident_id: Id, station: TheStation, _: MayView, since: Since = 0) -> FootprintPage:
    """Ask again from `change` until it reaches the feed's `coverage_change`."""
    return station.feed.footprints(incident_id, since)
