"""Connections, and transactions that are durable once they end."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Executable, bindparam, inspect, select, text, update
from sqlalchemy.exc import DBAPIError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.orm import Session

from gcs_server.errors import NotFound
from gcs_server.storage.kinds import DatabaseKind, kind_of
from gcs_server.storage.tables import Counter, Setting, Table
from sweep_core.errors import InputError

SCHEMA_VERSION = "1"
UNAVAILABLE = (OperationalError, PoolTimeout)
"""The database is down, full or too busy. The same call may work later."""
Row = TypeVar("Row", bound=Table)
_SETTING = select(Setting.value).where(Setting.name == bindparam("name"))
_LATEST_CHANGE = select(Counter.change)


class Reading(Session):
    """Sees the database as it was at one moment."""

    def find(self, table: type[Row], *key: object) -> Row:
        if row := self.get(table, key):
            return row
        raise NotFound(f"there is no such {table.__name__.lower()}")

    def rows(self, query: Executable, **parameters: object) -> Sequence[Any]:
        """Rows as stored, with nothing flushed first. A frequent query is best built once, at import."""
        return self.connection().execute(query, parameters).all()

    def among(self, query: Executable, values: Iterable[str | int], **parameters: object) -> Sequence[Any]:
        """The rows of a query whose `one_of` is given these values."""
        wanted = list(values)
        return self.execute(query, {"among": wanted, **parameters}).all() if wanted else []

    def setting(self, name: str) -> str | None:
        return self.scalar(_SETTING, {"name": name})

    def latest_change(self) -> int:
        change: int = self.rows(_LATEST_CHANGE)[0].change
        return change


class Writing(Reading):
    kind: DatabaseKind
    change: int
    """This transaction's number. Transactions commit in the order of their numbers."""

    def upsert(self, table: type[Table], rows: Sequence[dict[str, Any]]) -> None:
        """Each row has every column, and no two have one key."""
        if rows:
            self.kind.upsert(self.connection(), Table.metadata.tables[table.__tablename__], rows)

    def save(self, rows: Collection[Table]) -> None:
        """Writes rows of one table at once, several times quicker than a flush, and lets go of them."""
        for row in rows:
            if row in self:
                self.expunge(row)
        if rows:
            table = type(next(iter(rows)))
            self.upsert(table, [_values(row) for row in rows])

    def lasting_setting(self, name: str, make: Callable[[], str]) -> str:
        if (value := self.setting(name)) is None:
            self.add(Setting(name=name, value=(value := make())))
        return value


def _values(row: Table) -> dict[str, Any]:
    held = vars(row)
    return {
        column.name: held[column.name] if column.name in held else getattr(column.default, "arg", None)
        for column in row.__table__.columns
    }


class Database:
    def __init__(self, url: str | URL) -> None:
        self.kind = kind_of(url)
        self.signals = self.kind.signals
        self._writer = threading.Lock()
        raising = update(Counter).values(change=Counter.change + 1).returning(Counter.change)
        self._next_change = self.kind.announcing(raising)
        try:
            with self.kind.writing.begin() as connection:
                _migrate(connection)
        except BaseException as error:
            self.close()
            if not isinstance(error, DBAPIError):
                raise
            name = self.kind.writing.url.database
            raise InputError(f"the database {name} cannot be opened: {cause_of(error)}") from None

    def read(self) -> Reading:
        return Reading(self.kind.reading, expire_on_commit=False)

    @contextmanager
    def write(self) -> Iterator[Writing]:
        # The lock only spares this process's writers from SQLite's sleeping retries.
        with self._writer, Writing(self.kind.writing, expire_on_commit=False) as session, session.begin():
            session.kind = self.kind
            session.change = session.connection().execute(self._next_change).scalar_one()
            yield session
        self.signals.tell_this_worker("commit")

    def give_way(self) -> None:
        """Waits out this process's write. Long work beside one slows it, and so every other writer."""
        with self._writer:
            pass

    def latest_change(self) -> int:
        with self.read() as session:
            return session.latest_change()

    def erase_journal(self) -> None:
        self.kind.erase_journal()

    def close(self) -> None:
        self.kind.writing.dispose()
        self.kind.reading.dispose()


def cause_of(error: Exception) -> str:
    """One line, with neither the statement nor its values."""
    return str(getattr(error, "orig", None) or error).partition("\n")[0]


def _migrate(connection: Connection) -> None:
    versioned = inspect(connection).has_table("alembic_version")
    if versioned and connection.scalar(text("SELECT version_num FROM alembic_version")) == SCHEMA_VERSION:
        return
    # Alembic takes a third of a second to import, so only a start that needs it pays.
    from alembic import command, config, util

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option(
        "script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%")
    )
    try:
        command.upgrade(settings, SCHEMA_VERSION)
    except util.CommandError as error:
        raise InputError(f"this database was written by another version of Skysweep: {error}") from None
