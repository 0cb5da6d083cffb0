"""Tells an incident's pages what changes. However many there are, it is read once for them all."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field

from fastapi.concurrency import run_in_threadpool

from gcs_server.access.roles import CONSOLE, User
from gcs_server.errors import NotFound
from gcs_server.incidents.feed import Changes, Feed
from gcs_server.storage.database import UNAVAILABLE
from gcs_server.storage.tables import now

PACE_S = 0.1
UNPROMPTED_S = 1.0
"""Viewers and alarms change with no commit, and a command that writes to SQLite sends no signal."""
LINGER_S = 10
FRESH_S = 3
"""An older reading means a database that hangs, which a page must not take for a quiet one."""
LINKS_KEPT = 100


@dataclass(eq=False)
class _Reading:
    """One link of a chain, along which each page moves at its own speed."""

    since: int
    changes: Changes
    line: bytes
    """What is new since the link before."""
    following: "_Reading | None" = None
    passed: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once there is a later reading, or never will be."""


class LiveFeed:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._watches: dict[str, _Watch] = {}
        self._closing = False

    async def lines(self, incident_id: str, since: int, follow_s: float, user: User) -> AsyncIterator[bytes]:
        """At once what has changed after `since`, then further changes until `follow_s` has passed."""
        reading = None
        if follow_s and not self._closing:
            watch = self._watches.get(incident_id) or self._start_watching(incident_id)
            reading = await watch.latest()

        async def own_line() -> bytes:
            return await run_in_threadpool(lambda: _line(self._feed.changes(incident_id, since, user)))

        if reading and user.role != "team" and reading.since <= since <= reading.changes.change:
            hits = [hit for hit in reading.changes.hits if hit.change > since]
            yield _line(reading.changes.model_copy(update={"hits": hits, "time": now()}))
        else:
            yield await own_line()
        end_s = time.monotonic() + follow_s
        while reading and time.monotonic() < end_s:
            await reading.passed.wait()
            before, reading = reading, reading.following
            if reading and user.role != "team":
                yield reading.line
            elif reading and _concerns_team(before.changes, reading.changes, user):
                try:
                    yield await own_line()
                except (NotFound, *UNAVAILABLE):
                    return  # The page's next call is told why.

    def close(self) -> None:
        """From any thread: the answers end now."""
        self._closing = True
        for watch in self._watches.copy().values():
            watch.task.get_loop().call_soon_threadsafe(watch.task.cancel)

    def _start_watching(self, incident_id: str) -> "_Watch":
        watch = self._watches[incident_id] = _Watch(self._feed, incident_id)
        watch.task.add_done_callback(lambda _: self._watches.pop(incident_id))
        return watch


def _line(changes: Changes) -> bytes:
    return changes.model_dump_json().encode() + b"\n"


def _concerns_team(before: Changes, after: Changes, user: User) -> bool:
    """Whatever a user does is logged, so a hit that is taken from the team is noticed too."""
    return after.last_log_id != before.last_log_id or any(hit.team_id == user.team_id for hit in after.hits)


class _Watch:
    """Reads an incident after each commit, for as long as any page asks."""

    def __init__(self, feed: Feed, incident_id: str) -> None:
        self._feed, self._incident_id = feed, incident_id
        self._latest: _Reading | None = None
        self._passed: deque[_Reading] = deque()
        self._asked_s = time.monotonic()
        self._begun, self._committed = asyncio.Event(), asyncio.Event()
        self.task = asyncio.create_task(self._follow())
        self.task.add_done_callback(lambda _: self._advance(None))

    async def latest(self) -> _Reading | None:
        """None where the incident cannot be read."""
        self._asked_s = time.monotonic()
        await self._begun.wait()
        is_fresh = self._latest and (now() - self._latest.changes.time).total_seconds() < FRESH_S
        return self._latest if is_fresh else None

    def _advance(self, reading: _Reading | None) -> None:
        if self._latest:
            self._latest.following = reading
            self._latest.passed.set()
            self._passed.append(self._latest)
            if len(self._passed) > LINKS_KEPT:  # A page that has stalled there would hold all the rest.
                self._passed.popleft().following = None
        self._latest = reading
        self._begun.set()

    async def _follow(self) -> None:
        loop, signals = asyncio.get_running_loop(), self._feed.database.signals

        def wake(_: str) -> None:
            with suppress(RuntimeError):  # The server has stopped, which is no reason for a commit to fail.
                loop.call_soon_threadsafe(self._committed.set)

        signals.subscribe("commit", wake)
        try:
            with suppress(NotFound, *UNAVAILABLE):  # Each page learns of it from a reading of its own.
                while time.monotonic() - self._asked_s < LINGER_S:
                    self._committed.clear()
                    next_s = loop.time() + PACE_S
                    reading = await run_in_threadpool(self._read)
                    if reading.changes.complete:  # Each page must start again.
                        return
                    self._advance(reading)
                    await asyncio.sleep(next_s - loop.time())
                    with suppress(asyncio.TimeoutError):
                        await asyncio.wait_for(self._committed.wait(), UNPROMPTED_S)
        finally:
            signals.unsubscribe("commit", wake)

    def _read(self) -> _Reading:
        known = self._latest.changes if self._latest else None
        since = known.change if known else self._feed.database.latest_change()
        changes = self._feed.changes(self._incident_id, since, CONSOLE, may_lag=True)
        return _Reading(since, changes, _line(changes.beyond(known) if known else changes))
