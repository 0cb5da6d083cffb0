"""Ends connections that hold on without talking or listening, which uvicorn alone would keep for ever."""

import asyncio
import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_CONNECTIONS = 1000
MAX_HEAD_BYTES = 64 * 2**10
HEAD_S = 10
"""For a request's line and headers to arrive, from their first byte or from connecting."""
IDLE_S = 30
STALL_S = 30
"""For a client to take any of an answer."""
CHECK_EVERY_S = 2
_Held = TypeVar("_Held")


class GuardedConnection(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_bytes: int | None = 0
        self._opened_s = self._progress_s = self.loop.time()
        self._request_due_s: float | None = self._opened_s + HEAD_S
        self._unsent_bytes = 0
        self._timer = self.loop.call_later(CHECK_EVERY_S, self._check)
        if len(self.connections) > MAX_CONNECTIONS:
            self._make_room()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        in_head = self._head_bytes is not None
        super().data_received(data)
        if in_head and self._head_bytes is not None:
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
                self.send_400_response("The request's headers are too large.")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._head_bytes = 0
        if self._request_due_s:
            self._request_due_s = min(self._request_due_s, self.loop.time() + HEAD_S)

    def on_headers_complete(self) -> None:
        self._head_bytes = self._request_due_s = None
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self.cycle.response_complete:  # It also ends a refused body that goes on arriving.
            self._request_due_s = self.loop.time() + IDLE_S

    def _check(self) -> None:
        now_s, unsent_bytes = self.loop.time(), self.transport.get_write_buffer_size()
        if not unsent_bytes or unsent_bytes != self._unsent_bytes:
            self._unsent_bytes, self._progress_s = unsent_bytes, now_s
        if now_s - self._progress_s > STALL_S:
            self.transport.abort()
            return
        if self._request_due_s and now_s > self._request_due_s:
            self.transport.close()  # It first sends what is left of the last answer.
        self._timer = self.loop.call_later(CHECK_EVERY_S, self._check)

    def _make_room(self) -> None:
        """At the cost of the address that holds the most, beginning with those that ask for nothing."""
        everyone: list[Any] = list(self.connections)
        others = {one: one.client[0] if one.client else "" for one in everyone if one is not self}
        dropped = min(greediest(others), key=lambda one: (one.cycle is not None, one._opened_s))
        self.connections.discard(dropped)
        dropped.transport.abort()


def greediest(addresses: Mapping[_Held, str]) -> list[_Held]:
    """What is held by the address that holds the most."""
    ((most, _),) = Counter(addresses.values()).most_common(1)
    return [held for held, address in addresses.items() if address == most]


def allow_many_open_files() -> None:
    """macOS starts a process with room for 256 and Linux for 1024, which a flood would use up."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 10 * MAX_CONNECTIONS if hard == resource.RLIM_INFINITY else min(hard, 10 * MAX_CONNECTIONS)
        if 0 <= soft < wanted:
            with suppress(ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
