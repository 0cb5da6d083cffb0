"""The API under `/api/v1`, and the dashboard's files at the root."""

from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from gcs_server.monitoring.metrics import Metrics, metrics_token
from gcs_server.station import Station
from gcs_server.web.fair_shares import FairShares
from gcs_server.web.forwarding import Forwarding, Owner
from gcs_server.web.guards import Guards
from gcs_server.web.live_feed import LiveFeed
from gcs_server.web.measuring import Measuring
from gcs_server.web.refusals import FAILURES, refusal
from gcs_server.web.remembered import Remembered
from gcs_server.web.routes import (
    accounts,
    aircraft,
    deliveries,
    dispatch,
    feed,
    flying,
    hits,
    imagery,
    incidents,
    missions,
    models,
    monitoring,
    sharing,
    uploads,
)
from gcs_server.web.shared_answers import SharedAnswers

DASHBOARD = Path(__file__).resolve().parents[1] / "static"


def create_app(station: Station | None = None, url: str = "", owner: Owner | None = None) -> FastAPI:
    """With no station, it can only describe itself."""
    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(
        title="Skysweep station",
        version="1",
        openapi_url="/api/v1/openapi.json",
        docs_url=None,
        redoc_url=None,
    )
    for subject in (
        deliveries,
        feed,
        flying,
        hits,
        imagery,
        dispatch,
        incidents,
        aircraft,
        accounts,
        missions,
        models,
        monitoring,
        sharing,
        uploads,
    ):
        app.include_router(subject.router, prefix="/api/v1")
    if DASHBOARD.is_dir():
        app.mount("/", _DashboardFiles(directory=DASHBOARD, html=True))
    if station:
        _equip(app, station, url, owner)
    return app


class _DashboardFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        named_by_content = path.startswith("assets")
        response.headers["cache-control"] = "max-age=31536000, immutable" if named_by_content else "no-cache"
        if path.endswith(".js"):  # Windows takes media types from its registry, which often has this wrong.
            response.headers["content-type"] = "text/javascript"
        return response


def _equip(app: FastAPI, station: Station, url: str, owner: Owner | None) -> None:
    state, signals = app.state, station.database.signals
    state.station, state.url = station, url
    # Browsers share cookies between ports, and a demo may run beside a real station.
    state.cookie_name = f"skysweep-{station.id}"
    state.users = Remembered(station.accounts.user_of, signals)
    state.aircraft = Remembered(station.fleet.id_of, signals)
    state.live_feed = LiveFeed(station.feed)
    state.coverage = SharedAnswers(lambda key: station.coverages.report(key).model_dump_json())
    state.metrics, state.metrics_token = Metrics(), metrics_token(station.folder)
    for failure in FAILURES:
        app.add_exception_handler(failure, refusal)
    # A request meets the last of these first.
    app.add_middleware(GZipMiddleware, compresslevel=1)
    if owner:
        app.add_middleware(Forwarding, owner=owner)
    app.add_middleware(FairShares)
    app.add_middleware(Guards)
    app.add_middleware(Measuring, metrics=state.metrics)
