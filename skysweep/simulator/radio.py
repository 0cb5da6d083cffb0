"""A telemetry radio with a rate, a delay, loss and outages."""

import random
from collections import deque
from dataclasses import dataclass


@dataclass(frozen=True)
class RadioSettings:
    """Each direction has these to itself. The defaults are a healthy SiK radio at 57600 baud."""

    bytes_per_s: float = 2800
    delay_s: float = 0.03
    loss: float = 0
    """The share of packets that take air time and never arrive."""
    repeat: float = 0
    """The share of packets that arrive twice."""
    outages: tuple[tuple[float, float], ...] = ()
    """The start and end of each, in seconds on the clock that the radio is given."""
    buffer_bytes: int = 2048
    """A packet that does not fit behind those waiting is dropped."""


class RadioChannel:
    """One direction of a radio. The caller owns the clock."""

    def __init__(self, settings: RadioSettings, seed: int = 0) -> None:
        self.settings = settings
        self.offered_bytes = 0
        self.overflowed_packets = 0
        self._random = random.Random(seed)
        self._busy_until_s = float("-inf")
        self._in_flight: deque[tuple[float, bytes]] = deque()

    def send(self, packet: bytes, now_s: float) -> None:
        settings = self.settings
        self.offered_bytes += len(packet)
        if self._waiting_bytes(now_s) + len(packet) > settings.buffer_bytes:
            self.overflowed_packets += 1
            return
        start_s = max(now_s, self._busy_until_s)
        self._busy_until_s = end_s = start_s + len(packet) / settings.bytes_per_s
        cut_off = any(start_s < until_s and end_s >= from_s for from_s, until_s in settings.outages)
        if cut_off or self._random.random() < settings.loss:
            return
        copies = 2 if self._random.random() < settings.repeat else 1
        self._in_flight.extend([(end_s + settings.delay_s, packet)] * copies)

    def receive(self, now_s: float) -> list[bytes]:
        arrived = []
        while self._in_flight and self._in_flight[0][0] <= now_s:
            arrived.append(self._in_flight.popleft()[1])
        return arrived

    @property
    def next_arrival_s(self) -> float:
        return self._in_flight[0][0] if self._in_flight else float("inf")

    def buffer_free_percent(self, now_s: float) -> int:
        """What a SiK radio reports as `txbuf` in RADIO_STATUS."""
        return round(100 * (1 - self._waiting_bytes(now_s) / self.settings.buffer_bytes))

    def _waiting_bytes(self, now_s: float) -> float:
        return max(self._busy_until_s - now_s, 0) * self.settings.bytes_per_s
