"""The agent's health and Prometheus metrics over HTTP. They hold no position, name or alert text."""

import json
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from socketserver import ThreadingMixIn
from typing import Any, cast
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from sweep_core.errors import InputError
from sweep_core.records.status import AgentStatus

STALE_S = 10
_GAUGES = {
    "frames_per_s": ("frames_per_second", "Searched, over the last 5 s."),
    "frame_age_s": ("frame_age_seconds", "From a frame's arrival to the commit of what was found in it."),
    "sightings_aboard": ("sightings_aboard", "Not yet acknowledged by the station."),
    "temperature_c": ("temperature_celsius", "Of the hottest chip."),
    "disk_free_bytes": ("disk_free_bytes", "On the outbox's disk."),
    "haze": ("haze", "From 0 to 1."),
}


class Monitor(Collector):
    """A WSGI application. It only reads the status that the agent makes each second anyway."""

    def __init__(
        self, latest: Callable[[], AgentStatus | None], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._latest, self._clock = latest, clock
        self._seen: AgentStatus | None = None
        self._seen_s = 0.0
        self._registry = CollectorRegistry()
        self._registry.register(self)

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., object]) -> Iterable[bytes]:
        if environ["PATH_INFO"] == "/metrics":
            start_response("200 OK", [("Content-Type", CONTENT_TYPE_LATEST)])
            return [generate_latest(self._registry)]
        if environ["PATH_INFO"] != "/health":
            start_response("404 Not Found", [("Content-Type", "text/plain")])
            return [b"there are only /health and /metrics"]
        status = self.fresh()
        verdict = "failing" if status is None else "degraded" if status.alerts else "ok"
        start_response(
            "200 OK" if status else "503 Service Unavailable", [("Content-Type", "application/json")]
        )
        searching, alerts = (status.frames_per_s > 0, len(status.alerts)) if status else (False, 0)
        return [json.dumps({"status": verdict, "searching": searching, "alerts": alerts}).encode()]

    def collect(self) -> Iterator[Metric]:
        status = self.fresh()
        yield GaugeMetricFamily(
            "skysweep_agent_up", "1 while the agent reports on itself.", status is not None
        )
        if status:
            yield GaugeMetricFamily("skysweep_agent_alerts", "Standing alerts.", len(status.alerts))
            yield CounterMetricFamily(
                "skysweep_agent_frames_dropped", "Replaced by a newer one.", status.frames_dropped
            )
            for field, (name, meaning) in _GAUGES.items():
                if (value := getattr(status, field)) is not None:
                    yield GaugeMetricFamily(f"skysweep_agent_{name}", meaning, value)

    def fresh(self) -> AgentStatus | None:
        # The status's own time may be the GPS's, or 1970.
        if (status := self._latest()) is not self._seen:
            self._seen, self._seen_s = status, self._clock()
        return status if self._clock() - self._seen_s < STALE_S else None


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True

    def server_bind(self) -> None:
        # The standard one looks its own name up, which takes many seconds where there is no DNS.
        self.socket.close()
        self.socket = socket.create_server(self.server_address)
        self.server_name, self.server_port = self.socket.getsockname()
        self.setup_environ()

    def service_actions(self) -> None:
        """Twice a second, so that a status ages from when it was made and not from the first request."""
        cast(Monitor, self.application).fresh()

    def handle_error(self, *_: object) -> None:
        """A client that hangs up is not the agent's trouble."""


class _Handler(WSGIRequestHandler):
    timeout = 5

    def log_message(self, *_: object) -> None:
        """A scrape is no news."""


@contextmanager
def monitored(latest: Callable[[], AgentStatus | None], host: str, port: int) -> Iterator[int]:
    """Gives the port."""
    try:
        server = make_server(host, port, Monitor(latest), _Server, _Handler)
    except OSError as error:
        raise InputError(f"cannot serve health and metrics on {host} port {port}: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, name="monitor", daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
