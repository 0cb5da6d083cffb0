"""`skysweep station` and its administration."""

import logging
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gcs_server.commands.opening import Data, Db, administer, data_folder
from sweep_core.errors import InputError
from sweep_core.logs import LogFormat, LogFormatOption, start_logging

if TYPE_CHECKING:
    from gcs_server.administration import Administration
    from gcs_server.web.server import StationServer

DEFAULT_PORT = 8420

_log = logging.getLogger(__name__)
app = typer.Typer()
aircraft = typer.Typer(
    help="Add, list and revoke the aircraft that report to a station.", no_args_is_help=True
)
app.add_typer(aircraft, name="aircraft")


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
    from gcs_server.station import Station
    from gcs_server.storage.folder import sole_use
    from gcs_server.web.server import StationServer
    from gcs_server.web.worker import collect_garbage_less
    from sweep_core.stopping import stop_on_signal

    start_logging(log_format)
    stop_on_signal(stop := threading.Event())
    with ExitStack() as running:
        running.enter_context(sole_use(data_folder(data)))
        station = running.enter_context(Station(data_folder(data), db))
        if mavlink:
            from gcs_server.radio.service import RadioService

            radio = running.enter_context(RadioService(mavlink, station.fleet.link_key, station.ingest))
            station.flights.attach(radio.link)
            station.feed.alarms.append(
                lambda: radio.link.problem and f"The radio is down: {radio.link.problem}"
            )
        if tak:
            from gcs_server.sharing.tak import TakSender

            sender = running.enter_context(TakSender(station.database, tak, tak_identity, tak_ca))
            station.feed.alarms.append(lambda: sender.problem)
        server = running.enter_context(
            StationServer(station, host, port, tls, url and _station_url(url), workers)
        )
        collect_garbage_less()
        _greet(station, server)
        while not stop.wait(0.5):
            server.check()


@app.command("sign-in")
def sign_in(
    name: Annotated[str, typer.Option(help="The name in the log.")] = "Admin",
    role: Annotated[str, typer.Option(help="viewer, responder, operator, engineer or admin.")] = "admin",
    data: Data = None,
    db: Db = None,
) -> None:
    """Print a link that signs one browser in to the station."""
    from gcs_server.access.accounts import NewInvitation
    from gcs_server.schema import checked

    wanted = checked(NewInvitation, name=name, role=role.lower())
    with administer(data, db) as station:
        print(station.accounts.invite(wanted.name, wanted.role).link(_last_url(station)))


@aircraft.command("add")
def add_aircraft(
    name: str,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="By default NAME.toml.")] = None,
    url: Annotated[str | None, typer.Option(help="The station's address as the aircraft sees it.")] = None,
    data: Data = None,
    db: Db = None,
) -> None:
    """Write an agent's config, with its token and keys."""
    from gcs_server.fleet.agent_config import agent_config
    from gcs_server.fleet.fleet import NewAircraft
    from gcs_server.schema import checked
    from sweep_core.link.credentials import write_private

    name = checked(NewAircraft, name=name).name
    out = out or Path(
        "".join(letter if letter.isalnum() or letter in "-_" else "-" for letter in name) + ".toml"
    )
    if out.exists():
        raise InputError(f"{out} already exists: remove it, or give --out")
    with administer(data, db, must_exist=False) as station:
        address = _station_url(url) if url else _last_url(station)
        credentials = station.fleet.add(name, address)
        try:
            write_private(out, agent_config(credentials))
        except OSError as error:
            station.fleet.revoke(credentials.aircraft_id)
            raise InputError(f"{out} cannot be written: {error.strerror}") from None
    typer.echo(f"{name} reports to {address}. Copy its config to the aircraft, and keep it secret:", err=True)
    print(out)


@aircraft.command("list")
def list_aircraft(data: Data = None, db: Db = None) -> None:
    """Print each aircraft, and when it was last heard."""
    with administer(data, db) as station:
        for row in station.fleet.all():
            print(
                row.name,
                row.heard_at.isoformat(timespec="seconds") if row.heard_at else "never heard",
                sep="\t",
            )


@aircraft.command("revoke")
def revoke_aircraft(name: str, data: Data = None, db: Db = None) -> None:
    """Refuse an aircraft's token and link key from now on. What it has reported stays."""
    with administer(data, db) as station:
        station.fleet.revoke(station.fleet.named(name))


def _last_url(station: "Administration") -> str:
    with station.database.read() as session:
        return session.setting("url") or f"http://127.0.0.1:{DEFAULT_PORT}"


def _station_url(url: str) -> str:
    from sweep_core.link.credentials import host_and_port

    host_and_port(url)
    return url.rstrip("/")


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
