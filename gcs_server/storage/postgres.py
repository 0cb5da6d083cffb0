"""PostgreSQL, whose LISTEN and NOTIFY also carry signals between a station's workers."""

import json
import logging
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from typing import Any

import psycopg
from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Engine,
    LargeBinary,
    Table,
    Update,
    create_engine,
    event,
    func,
    literal_column,
    select,
    text,
)
from sqlalchemy.dialects.postgresql import dialect, insert
from sqlalchemy.exc import DBAPIError
from sqlalchemy.pool import NullPool

from gcs_server.storage.kinds import PATIENCE_S, replacing
from gcs_server.storage.signals import Signals, Topic
from gcs_server.storage.tables import microseconds
from sweep_core.records.base import random_id

CHANNEL = "skysweep"
SEND_EVERY_S = 0.25
MAX_SIGNAL_BYTES = 7900
# A server that has lost power closes no connection, so only silence gives it away.
_CONNECTING = {
    "application_name": "skysweep",
    "client_encoding": "utf8",
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "15000",
}
# Every frequent query has an index. A plan made while a table was still empty would ignore it for minutes.
_SETTINGS = f"SET lock_timeout = '{PATIENCE_S}s'; SET jit = off; SET enable_seqscan = off"
# An acknowledged sighting is gone from the aircraft, so no server's setting may put off the write.
_DURABLE = (
    "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
)

_log = logging.getLogger(__name__)


class Postgres:
    serves_workers = True
    driver_error: type[Exception] = psycopg.Error

    def __init__(self, url: URL) -> None:
        url = url.set(drivername="postgresql+psycopg", query={**_CONNECTING, **url.query})
        self.writing = _engine(url, pool_size=1, max_overflow=2, isolation_level="READ COMMITTED")
        self.reading = _engine(url, pool_size=10, max_overflow=0, isolation_level="REPEATABLE READ")
        self._signals = _Notifications(url, (self.writing, self.reading))
        self.signals: Signals = self._signals

    def announcing(self, statement: Update) -> Update:
        return statement.returning(func.pg_notify(CHANNEL, self._signals.addressed("commit")))

    def upsert(self, connection: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
        # As one parameter: the driver takes ten times as long to send the same rows one by one.
        # Pictures go beside it, since reading them out of JSON would be most of the server's work.
        blobs: list[bytes] = []

        def as_number(value: bytes | datetime) -> int:
            if isinstance(value, datetime):
                return microseconds(value)
            blobs.append(value)
            return len(blobs)

        listed = json.dumps(rows, default=as_number)
        connection.exec_driver_sql(_upsert(table), {"rows": listed, "blobs": blobs})

    def load(self, connection: Connection, table: Table, rows: Iterable[Sequence[Any]]) -> None:
        quoted = connection.dialect.identifier_preparer.quote
        columns = ", ".join(quoted(one.name) for one in table.columns)
        driver: Any = connection.connection.driver_connection
        with (
            driver.cursor() as cursor,
            cursor.copy(f"COPY {quoted(table.name)} ({columns}) FROM STDIN") as copy,
        ):
            for row in rows:
                copy.write_row(row)
        if (serial := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, serial.name)
            connection.execute(select(func.setval(sequence, func.max(serial))))
        connection.exec_driver_sql(f"ANALYZE {quoted(table.name)}")

    def erase_journal(self) -> None:
        with self.writing.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("VACUUM pictures")


@cache
def _upsert(table: Table) -> str:
    speech = dialect()  # type: ignore[no-untyped-call]
    declared: list[str] = []
    values: list[ColumnElement[Any]] = []
    for one in table.columns:
        name, is_blob = speech.identifier_preparer.quote(one.name), isinstance(one.type, LargeBinary)
        declared.append(f"{name} {'INTEGER' if is_blob else one.type.compile(speech)}")
        values.append(literal_column(f"(BLOBS::bytea[])[{name}]" if is_blob else name))
    rows = text(f"json_to_recordset(ROWS::json) AS given({', '.join(declared)})")
    statement = replacing(insert(table).from_select(list(table.columns), select(*values).select_from(rows)))
    return str(statement.compile(dialect=speech)).replace("ROWS", "%(rows)s").replace("BLOBS", "%(blobs)b")


def _engine(url: URL, **options: Any) -> Engine:
    # The connection that was used last has its statements prepared and its caches warm.
    engine = create_engine(url, hide_parameters=True, pool_timeout=PATIENCE_S, pool_use_lifo=True, **options)
    event.listen(engine, "connect", _prepare)
    return engine


def _prepare(connection: Any, _: object) -> None:
    connection.execute(f"{_SETTINGS}; {_DURABLE}")
    connection.commit()


class _Notifications(Signals):
    def __init__(self, url: URL, pools: Sequence[Engine]) -> None:
        super().__init__()
        self._engine = create_engine(
            url, poolclass=NullPool, pool_reset_on_return=None, isolation_level="AUTOCOMMIT"
        )
        self._pools, self._sender = pools, random_id()
        self._outgoing: deque[str] = deque(maxlen=1000)
        self._cut_off = False

    def addressed(self, topic: Topic, text: str = "") -> str:
        return f"{self._sender} {topic} {text}"

    def publish(self, topic: Topic, text: str = "") -> None:
        super().publish(topic, text)
        if len(text.encode()) <= MAX_SIGNAL_BYTES:
            self._outgoing.append(self.addressed(topic, text))

    @contextmanager
    def exchanging(self) -> Iterator[None]:
        stopping = threading.Event()
        thread = threading.Thread(target=self._run, args=(stopping,), name="signals", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()

    def _run(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            try:
                with self._engine.connect() as connection:
                    connection.detach()
                    self._exchange(connection.connection.dbapi_connection, stopping)
            except (DBAPIError, psycopg.Error):
                if not self._cut_off:
                    _log.error("The database cannot be reached. Aircraft keep what it has not stored.")
                    self._cut_off = True
                    for pool in self._pools:  # Or else each dead connection would fail one request later.
                        pool.dispose()
                stopping.wait(SEND_EVERY_S)

    def _exchange(self, connection: Any, stopping: threading.Event) -> None:
        connection.execute(f"LISTEN {CHANNEL}")
        if self._cut_off:
            self._cut_off = False
            _log.info("The database is back.")
        self.tell_this_worker("commit")  # There may have been one while nobody was listening.
        while not stopping.is_set():
            for notice in connection.notifies(timeout=SEND_EVERY_S):
                sender, _, message = notice.payload.partition(" ")
                if sender != self._sender:
                    topic, _, text = message.partition(" ")
                    self.tell_this_worker(topic, text)
            while self._outgoing:
                connection.execute("SELECT pg_notify(%s, %s)", (CHANNEL, self._outgoing.popleft()))
