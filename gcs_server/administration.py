"""A station's accounts, aircraft and models. Its commands need no more, and so load no image library."""

from pathlib import Path
from typing import TypeVar

from gcs_server.access.accounts import Accounts
from gcs_server.fleet.fleet import Fleet
from gcs_server.registry.deployments import Deployments
from gcs_server.registry.models import Models
from gcs_server.storage.folder import SCRATCH, make_folder, open_database

_Self = TypeVar("_Self")


class Administration:
    def __init__(self, folder: Path, database_url: str | None = None) -> None:
        self.folder = folder = folder.resolve()
        make_folder(folder)
        database, self.id = open_database(folder, database_url)
        self.database, self.database_url = database, database_url
        self.scratch = folder / SCRATCH
        self.accounts = Accounts(database)
        self.fleet = Fleet(database, folder)
        self.models = Models(database, folder / "models", self.scratch)
        self.deployments = Deployments(database)

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()
