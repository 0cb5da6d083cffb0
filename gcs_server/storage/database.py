"""Connections, and transactions that are durable once they end."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, create_engine, event, inspect, select, text, update
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.orm import QueryableAttribute, Session

from gcs_server.errors import NotFound
from gcs_server.storage.tables import Counter, Setting, Table
from sweep_core.errors import InputError

SCHEMA_VERSION = "1"
MAX_PARAMETERS = 10_000
Row = TypeVar("Row", bound=Table)


class Reading(Session):
    """Sees the database as it was at one moment."""

    def find(self, table: type[Row], *key: object) -> Row:
        if row := self.get(table, key):
            return row
        raise NotFound(f"there is no such {table.__name__.lower()}")

    def among(self, query: Any, column: QueryableAttribute[Any], values: Iterable[str]) -> list[Any]:
        """The rows whose `column` is one of any number of values."""
        wanted = list(values)
        batches = (wanted[start : start + MAX_PARAMETERS] for start in range(0, len(wanted), MAX_PARAMETERS))
        return [row for batch in batches for row in self.execute(query.where(column.in_(batch)))]

    def setting(self, name: str) -> str | None:
        return self.scalar(select(Setting.value).where(Setting.name == name))


class Writing(Reading):
    change: int
    """This transaction's number. Transactions commit in the order of their numbers."""

    def upsert(self, table: type[Table], rows: Sequence[dict[str, Any]]) -> None:
        if not rows:
            return
        insert = import_module(f"sqlalchemy.dialects.{self.get_bind().dialect.name}").insert(table.__table__)
        replacing = insert.on_conflict_do_update(
            index_elements=list(table.__table__.primary_key),
            set_={name: insert.excluded[name] for name in rows[0]},
        )
        self.connection().execute(replacing, rows)

    def lasting_setting(self, name: str, make: Callable[[], str]) -> str:
        if (value := self.setting(name)) is None:
            self.add(Setting(name=name, value=(value := make())))
        return value


class Database:
    def __init__(self, url: str | URL) -> None:
        try:
            self.engine = create_engine(url, pool_size=10, max_overflow=40)
        except (ArgumentError, ValueError, TypeError) as error:
            raise InputError(f"the database address cannot be used: {error}") from None
        except ModuleNotFoundError as error:
            raise InputError(f"this database needs the Python package {error.name}") from None
        self.listeners: list[Callable[[], object]] = []
        """Called after each commit, on the writer's thread."""
        self._writer = threading.Lock()
        self._snapshots = self.engine
        if self.engine.dialect.name == "sqlite":
            event.listen(self.engine, "connect", _prepare_sqlite)
            event.listen(self.engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
        else:
            self._snapshots = self.engine.execution_options(isolation_level="REPEATABLE READ")
        try:
            with self.engine.begin() as connection:
                _migrate(connection)
        except DBAPIError as error:
            cause = str(error.orig).splitlines()[0]
            raise InputError(f"the database {self.engine.url.database} cannot be opened: {cause}") from None

    def read(self) -> Reading:
        return Reading(self._snapshots, expire_on_commit=False)

    @contextmanager
    def write(self) -> Iterator[Writing]:
        # The lock only spares this process's writers from SQLite's sleeping retries.
        with self._writer, Writing(self.engine, expire_on_commit=False) as session, session.begin():
            raised = update(Counter).values(change=Counter.change + 1).returning(Counter.change)
            session.change = session.connection().execute(raised).scalar_one()
            yield session
        for listener in tuple(self.listeners):
            listener()

    def erase_journal(self) -> None:
        """SQLite overwrites what is deleted, but its journal keeps a copy until it is emptied."""
        if self.engine.dialect.name == "sqlite":
            with closing(self.engine.raw_connection()) as connection:
                connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self.engine.dispose()


def _prepare_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None
    for pragma in (
        "busy_timeout=30000",
        "journal_mode=WAL",
        "synchronous=FULL",
        "fullfsync=ON",
        "foreign_keys=ON",
        "secure_delete=ON",
    ):
        connection.execute(f"PRAGMA {pragma}")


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
