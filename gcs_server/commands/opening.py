"""How a command on the station's computer finds its data and its address."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sweep_core.errors import InputError, SkysweepError

if TYPE_CHECKING:
    from gcs_server.administration import Administration

DEFAULT_PORT = 8420

Data = Annotated[
    Path | None,
    typer.Option(
        "--data",
        envvar="SKYSWEEP_DATA",
        metavar="DIR",
        help="The station's data folder, if not the usual one.",
    ),
]
Db = Annotated[
    str | None,
    typer.Option(
        "--db", envvar="SKYSWEEP_DB", metavar="URL", help="A PostgreSQL database, in place of SQLite."
    ),
]


def data_folder(data: Path | None, must_exist: bool = False) -> Path:
    from gcs_server.storage.folder import holds_a_station
    from sweep_core.home import home_folder

    folder = data or home_folder() / "station"
    if must_exist and not holds_a_station(folder):
        raise InputError(f"there is no station in {folder}: start `skysweep station`, or give --data")
    return folder


@contextmanager
def administer(data: Path | None, db: str | None, must_exist: bool = True) -> "Iterator[Administration]":
    from gcs_server.administration import Administration
    from gcs_server.storage.database import UNAVAILABLE, cause_of

    try:
        with Administration(data_folder(data, must_exist), db) as station:
            yield station
    except UNAVAILABLE as error:
        raise SkysweepError(f"the station's database failed: {cause_of(error)}") from None


def station_url(url: str) -> str:
    from sweep_core.link.credentials import host_and_port

    host_and_port(url)
    return url.rstrip("/")
