"""`skysweep sign-in` and `skysweep aircraft`: letting browsers and aircraft in."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gcs_server.commands.opening import DEFAULT_PORT, Data, Db, administer, station_url
from sweep_core.errors import InputError

if TYPE_CHECKING:
    from gcs_server.administration import Administration

app = typer.Typer()
aircraft = typer.Typer(
    help="Add, list and revoke the aircraft that report to a station.", no_args_is_help=True
)
app.add_typer(aircraft, name="aircraft")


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
    from sweep_core.link.credentials import LOOPBACK_NAMES, host_and_port, write_private

    name = checked(NewAircraft, name=name).name
    out = out or Path(
        "".join(letter if letter.isalnum() or letter in "-_" else "-" for letter in name) + ".toml"
    )
    if out.exists():
        raise InputError(f"{out} already exists: remove it, or give --out")
    with administer(data, db, must_exist=False) as station:
        address = station_url(url) if url else _last_url(station)
        credentials = station.fleet.add(name, address)
        try:
            write_private(out, agent_config(credentials))
        except OSError as error:
            station.fleet.revoke(credentials.aircraft_id)
            raise InputError(f"{out} cannot be written: {error.strerror}") from None
    if not url and host_and_port(address)[0] in LOOPBACK_NAMES:
        remedy = "serve with --host 0.0.0.0, and put the station's https address in the config"
        typer.echo(f"Warning: only this computer can reach {address}. For Wi-Fi, {remedy}.", err=True)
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
