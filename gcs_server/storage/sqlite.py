"""SQLite, set up to survive a power cut."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import cache
from typing import Any

from sqlalchemy import URL, Connection, Engine, Insert, Table, Update, create_engine, event
from sqlalchemy.dialects.sqlite import insert

from gcs_server.storage.kinds import PATIENCE_S, replacing
from gcs_server.storage.signals import Signals

_PRAGMAS = (
    f"busy_timeout={PATIENCE_S * 1000}",
    "journal_mode=WAL",
    "synchronous=FULL",
    "fullfsync=ON",
    "foreign_keys=ON",
    "secure_delete=ON",
)
# Ids are random, so in a large database each row changes index pages of its own. With the usual 2 MB of
# cache and 4 MB of journal, one big delivery would write them three times over.
_WRITERS_PRAGMAS = "cache_size=-65536", "wal_autocheckpoint=16000"


class Sqlite:
    serves_workers = False
    driver_error: type[Exception] = sqlite3.Error

    def __init__(self, url: URL) -> None:
        self.writing, self.reading = _engine(url, 1, *_WRITERS_PRAGMAS), _engine(url, 10)
        self.signals = Signals()

    def announcing(self, statement: Update) -> Update:
        return statement

    def upsert(self, connection: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
        connection.execute(_upsert(table), rows)

    def load(self, connection: Connection, table: Table, rows: Iterable[Sequence[Any]]) -> None:
        adding = str(table.insert().compile(connection))
        with closing(connection.connection.cursor()) as cursor:
            cursor.executemany(adding, map(tuple, rows))  # type: ignore[arg-type]

    def erase_journal(self) -> None:
        # SQLite overwrites what is deleted, but its journal keeps a copy until it is emptied.
        with closing(self.writing.raw_connection()) as connection:
            connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")


@cache
def _upsert(table: Table) -> Insert:
    return replacing(insert(table))


def _engine(url: URL, kept: int, *pragmas: str) -> Engine:
    engine = create_engine(url, pool_size=kept, max_overflow=-1, hide_parameters=True)
    event.listen(engine, "connect", lambda connection, _: _prepare(connection, *_PRAGMAS, *pragmas))
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    return engine


def _prepare(connection: Any, *pragmas: str) -> None:
    connection.isolation_level = None
    for pragma in pragmas:
        connection.execute(f"PRAGMA {pragma}")
