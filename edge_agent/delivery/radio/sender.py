"""Runs the aircraft's end of the radio on a MAVLink link."""

import threading
import time
from collections import deque
from contextlib import ExitStack

from edge_agent.delivery.outbox import Outbox
from edge_agent.delivery.radio.air_end import AirEnd
from edge_agent.delivery.radio.budget import DEFAULT_BYTES_PER_S
from sweep_core.link.codec import Message
from sweep_core.link.credentials import StationCredentials
from sweep_core.link.transport import MavlinkLink

TICK_S = 0.05
MAX_QUEUED_PACKETS = 256


class RadioSender:
    """Runs inside `with`, on a link that the caller starts and may use for telemetry too."""

    def __init__(
        self,
        outbox: Outbox,
        credentials: StationCredentials,
        link: MavlinkLink,
        budget_bytes_per_s: float = DEFAULT_BYTES_PER_S,
    ) -> None:
        self._outbox, self._link = outbox, link
        self._end = AirEnd(outbox, credentials, budget_bytes_per_s)
        self._arrived: deque[tuple[Message, float]] = deque(maxlen=MAX_QUEUED_PACKETS)
        self._failure: str | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="radio sender", daemon=True)
        self._subscriptions = ExitStack()

    def __enter__(self) -> "RadioSender":
        self._subscriptions.callback(self._link.subscribe(self._enqueue, "TUNNEL", "RADIO_STATUS"))
        self._subscriptions.callback(self._outbox.watch(self._end.notices.note))
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._subscriptions.close()
        self._stopping.set()
        self._thread.join()

    @property
    def connected(self) -> bool:
        """Whether the station has proved that it has this aircraft's key, and still answers."""
        return self._end.is_connected(time.monotonic())

    @property
    def problem(self) -> str | None:
        if self._failure is None and self._end.is_lost(time.monotonic()):
            return "the station acknowledges nothing over the radio"
        return self._failure

    def _enqueue(self, message: Message) -> None:
        self._arrived.append((message, time.monotonic()))

    def _run(self) -> None:
        while not self._stopping.wait(TICK_S):
            try:
                while self._arrived:
                    self._end.receive(*self._arrived.popleft())
                for message in self._end.poll(time.monotonic()):
                    self._link.send(message)
                self._failure = None
            except Exception as error:  # Whatever went wrong, a sender that died would strand every sighting.
                self._failure = f"cannot send over the radio: {error!r}"
