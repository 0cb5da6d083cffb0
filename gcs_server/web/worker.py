"""One process's share of serving, on a thread of its own."""

import asyncio
import gc
import socket
import ssl
import sys
import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import uvicorn

from gcs_server.access.certificate import Certificate
from gcs_server.station import Station
from gcs_server.web.app import create_app
from gcs_server.web.connections import IDLE_S, GuardedConnection, allow_many_open_files
from gcs_server.web.forwarding import Owner
from gcs_server.web.handshakes import Handshakes
from sweep_core.errors import SkysweepError


@dataclass(frozen=True)
class Serving:
    url: str
    certificate: Certificate | None
    workers: int


def tune_interpreter() -> None:
    """For a process that only serves."""
    # Walking all that the imports made would stall it again and again.
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
    # Beside a busy thread, a request waits this long after each row from the database. Python's own is 5 ms.
    sys.setswitchinterval(0.0005)


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, certificate: Certificate | None) -> None:
        super().__init__(config)
        self._certificate = certificate
        self._accepting: list[asyncio.Task[None]] = []

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        if self._certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self._certificate.path)
            handshakes = Handshakes(context, partial(GuardedConnection, self.config, self.server_state, {}))
            self._accepting = [asyncio.create_task(handshakes.accept_from(one)) for one in sockets or ()]
        await super().startup([] if self._certificate else sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for task in self._accepting:
            task.cancel()
        await asyncio.gather(*self._accepting, return_exceptions=True)
        await super().shutdown(sockets)


class Worker:
    def __init__(
        self, station: Station, sockets: list[socket.socket], serving: Serving, owner_url: str | None = None
    ) -> None:
        """`owner_url` is the first worker's own address. None for that worker itself."""
        self._station = station
        self._app = create_app(
            station, serving.url, Owner(owner_url, serving.certificate) if owner_url else None
        )
        self._server = _Server(
            uvicorn.Config(
                self._app,
                http=GuardedConnection,
                log_config=None,
                log_level="warning",
                access_log=False,
                server_header=False,
                lifespan="off",
                ws="none",
                workers=serving.workers,  # On Windows it then shares the socket.
                timeout_keep_alive=IDLE_S,
                timeout_graceful_shutdown=3,
            ),
            serving.certificate,
        )
        self._thread = threading.Thread(target=self._server.run, args=(sockets,), name="station", daemon=True)
        self._running = ExitStack()

    def __enter__(self) -> "Worker":
        allow_many_open_files()
        with ExitStack() as running:
            running.enter_context(self._station.database.signals.exchanging())
            running.enter_context(self._station.terrain.watching())
            self._thread.start()
            running.callback(self._stop)
            while not self._server.started:
                self.check()
                time.sleep(0.01)
            self._running = running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def check(self) -> None:
        if not self._thread.is_alive():
            raise SkysweepError("the station's web server stopped")

    def _stop(self) -> None:
        self._app.state.live_feed.close()
        self._server.should_exit = True
        self._thread.join()
