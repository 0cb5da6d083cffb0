"""Gives each client a share of a worker, so that one that floods it holds up only itself.

A client is a sign-in or an aircraft's token. Until a route has recognised that, it is an address.
"""

import asyncio
import time
from dataclasses import dataclass, field

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from gcs_server.recent import Recent
from sweep_core.records.delivery import DELIVERY_PATH

REQUESTS_PER_S = 300
STRANGERS_REQUESTS_PER_S = 50
BURST_S = 10
AT_ONCE = 8
"""A browser makes six at a time."""
MAX_UNANSWERED = 64
MAX_REMEMBERED = 10_000
REFUSAL_DELAY_S = 0.1
"""A client that asks again as soon as it is refused would otherwise keep the worker busy refusing."""
BEARER_PATHS = (DELIVERY_PATH, "/api/v1/agent/", "/api/v1/metrics")
"""No cookie counts on these."""
_RECOGNISED = "skysweep.recognised"


@dataclass
class _Allowance:
    per_s: float
    spent: float = 0
    counted_s: float = 0

    def take(self) -> bool:
        now_s = time.monotonic()
        self.spent, self.counted_s = max(0, self.spent - (now_s - self.counted_s) * self.per_s), now_s
        if self.spent + 1 > self.per_s * BURST_S:
            return False
        self.spent += 1
        return True


@dataclass
class _Queue:
    turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(AT_ONCE))
    length: int = 0


def credential_of(connection: HTTPConnection) -> str:
    """An agent's or a scraper's bearer token on their own routes, and a page's cookie on any other."""
    if connection.scope["path"].startswith(BEARER_PATHS):
        scheme, _, token = connection.headers.get("authorization", "").partition(" ")
        return token.strip() if scheme.lower() == "bearer" else ""
    return connection.cookies.get(connection.app.state.cookie_name, "")


def recognise(connection: HTTPConnection) -> None:
    connection.scope[_RECOGNISED] = True


class FairShares:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._known: Recent[str, _Allowance] = Recent(MAX_REMEMBERED)
        self._strangers: Recent[str, _Allowance] = Recent(MAX_REMEMBERED)
        self._queues: dict[str, _Queue] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection = HTTPConnection(scope)
        credential, address = credential_of(connection), connection.client.host if connection.client else ""
        allowance = (
            self._known.get(credential)
            or self._strangers.get(address)
            or self._strangers.keep(address, _Allowance(STRANGERS_REQUESTS_PER_S))
        )
        queue = self._queues.get(credential) or _Queue()
        if queue.length >= MAX_UNANSWERED or not allowance.take():
            await asyncio.sleep(REFUSAL_DELAY_S)
            refusal = JSONResponse({"detail": "too many requests: slow down"}, 429, {"retry-after": "1"})
            await refusal(scope, receive, send)
        elif not credential:
            await self._app(scope, receive, send)
        else:
            self._queues[credential] = queue
            queue.length += 1
            try:
                async with queue.turns:
                    await self._app(scope, receive, send)
            finally:
                queue.length -= 1
                if not queue.length:
                    del self._queues[credential]
                if scope.get(_RECOGNISED) and credential not in self._known:
                    self._known.keep(credential, _Allowance(REQUESTS_PER_S))
