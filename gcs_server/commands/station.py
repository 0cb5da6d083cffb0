"""`skysweep station`."""

import gc
import logging
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gcs_server.commands.opening import DEFAULT_PORT, Data, Db, data_folder, station_url
from sweep_core.logs import LogFormat, LogFormatOption, start_logging

if TYPE_CHECKING:
    from gcs_server.administration import Administration
    from gcs_server.web.server import StationServer

_log = logging.getLogger(__name__)
app = typer.Typer()


@app.command("station")
def serve(
    data: Data = None,
    db: Db = None,
    host: Annotated[
        str, typer.Option(envvar="SKYSWEEP_HOST", help="0.0.0.0 serves the local network, over TLS.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(envvar="SKYSWEEP_PORT", min=0, max=65535, help="0 takes any free port.")
    ] = DEFAULT_PORT,
    workers: Annotated[
        int,
        typer.Option(envvar="SKYSWEEP_WORKERS", min=1, max=32, help="Processes. Several need PostgreSQL."),
    ] = 1,
    mavlink: Annotated[
        str | None,
        typer.Option(
            envvar="SKYSWEEP_MAVLINK",
            metavar="URL",
            help="Take hits from a radio, such as serial:COM3:57600.",
        ),
    ] = None,
    tls: Annotated[
        bool | None, typer.Option("--tls/--no-tls", help="By default, on beyond loopback.")
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(envvar="SKYSWEEP_URL", help="The address to put in links, if not the one found."),
    ] = None,
    tak: Annotated[
        str | None,
        typer.Option(
            envvar="SKYSWEEP_TAK", metavar="URL", help="Send confirmed hits to tcp://HOST or tls://HOST."
        ),
    ] = None,
    tak_identity: Annotated[
        Path | None, typer.Option(metavar="PEM", help="A client certificate and its key, for TAK.")
    ] = None,
    tak_ca: Annotated[
        Path | None, typer.Option(metavar="PEM", help="The TAK server's certificate authority.")
    ] = None,
    log_format: LogFormatOption = LogFormat.text,
) -> None:
    """Run the ground station and its dashboard."""
    gc.disable()  # Until it is serving.
    from gcs_server.station import Station
    from gcs_server.storage.folder import sole_use
    from gcs_server.web.server import StationServer
    from gcs_server.web.worker import tune_interpreter
    from sweep_core.stopping import stop_on_signal

    start_logging(log_format)
    stop_on_signal(stop := threading.Event())
    with ExitStack() as running:
        running.enter_context(sole_use(data_folder(data)))
        station = running.enter_context(Station(data_folder(data), db))
        if mavlink:
            from gcs_server.radio.service import radio_of

            running.enter_context(radio_of(station, mavlink))
        if tak:
            from gcs_server.sharing.tak import TakSender

            sender = running.enter_context(TakSender(station.database, tak, tak_identity, tak_ca))
            station.feed.alarms.append(lambda: sender.problem)
        server = running.enter_context(
            StationServer(station, host, port, tls, url and station_url(url), workers)
        )
        tune_interpreter()
        _greet(station, server)
        while not stop.wait(0.5):
            server.check()


def _greet(station: "Administration", server: "StationServer") -> None:
    from gcs_server.web.app import DASHBOARD

    _log.info("Data is in %s", station.folder)
    if server.certificate:
        _log.info(
            "Browsers will warn of this certificate. Check its SHA-256: %s", server.certificate.fingerprint
        )
    if not DASHBOARD.is_dir():
        _log.warning("The dashboard has not been built: install Skysweep again to build it.")
    if any(account.role == "admin" for account in station.accounts.current()):
        _log.info("The station is running. To sign in another browser, run `skysweep sign-in`.")
        print(server.url, flush=True)
    else:
        _log.info("The station is running. Sign in with this link, which works once:")
        print(server.sign_in_link(), flush=True)
