"""The workers after the first: processes that share its socket, are replaced if they die, and end with it."""

import logging
import multiprocessing
import signal
import socket
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from gcs_server.station import Station
from gcs_server.storage.database import UNAVAILABLE
from gcs_server.web.worker import Serving, Worker, tune_interpreter
from sweep_core.errors import InputError
from sweep_core.logs import LogFormat, log_format, start_logging

LEAST_LIFE_S = 5
"""A worker that dies at once is not started again sooner than this."""
STOPPING_S = 10

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Brief:
    folder: Path
    database_url: str | None
    listener: socket.socket
    serving: Serving
    owner_url: str
    log_format: LogFormat


@dataclass(frozen=True)
class _Child:
    process: BaseProcess
    lifeline: Connection
    """Nothing is sent on it. It closes when this process does, however that ends."""
    started_s: float


class WorkerProcesses:
    def __init__(self, station: Station, listener: socket.socket, serving: Serving, owner_url: str) -> None:
        self._brief = _Brief(station.folder, station.database_url, listener, serving, owner_url, log_format())
        self._children: list[_Child] = []

    def __enter__(self) -> "WorkerProcesses":
        self._children = [self._start() for _ in range(self._brief.serving.workers - 1)]
        return self

    def __exit__(self, *_: object) -> None:
        for child in self._children:
            child.lifeline.close()
        for child in self._children:
            child.process.join(STOPPING_S)
            child.process.kill()

    def replace_the_dead(self) -> None:
        for place, child in enumerate(self._children):
            if not child.process.is_alive() and time.monotonic() - child.started_s > LEAST_LIFE_S:
                _log.warning(
                    "A worker has stopped. Starting another.", extra={"exit_status": child.process.exitcode}
                )
                child.lifeline.close()
                self._children[place] = self._start()

    def _start(self) -> _Child:
        processes = multiprocessing.get_context("spawn")
        theirs, ours = processes.Pipe(duplex=False)
        with theirs:
            process = processes.Process(target=_serve, args=(self._brief, theirs), name="worker")
            process.start()
        return _Child(process, ours, time.monotonic())


def _serve(brief: _Brief, lifeline: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches every process. The first one decides.
    start_logging(brief.log_format)
    try:
        station = Station(brief.folder, brief.database_url)
    except (InputError, *UNAVAILABLE) as error:
        _log.error("A worker cannot start: %s", error)
        raise SystemExit(1) from None
    station.feed.alarms.follow_announcements()
    with station, Worker(station, [brief.listener], brief.serving, brief.owner_url) as worker:
        tune_interpreter()
        _log.info("A worker is serving.")
        while not _is_cut(lifeline):
            worker.check()


def _is_cut(lifeline: Connection) -> bool:
    try:
        return lifeline.poll(0.5)
    except BrokenPipeError:  # As Windows says it.
        return True
