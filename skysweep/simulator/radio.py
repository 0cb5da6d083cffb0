"""A telemetry radio with a rate, a delay, loss and outages."""

import random
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

LOOPBACK = "127.0.0.1"
_MAX_DATAGRAM_BYTES = 65535
_LONGEST_WAIT_S = 0.05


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


class UdpEnd:
    """A loopback UDP port that sends to the port it is given, or else to whoever has spoken to it."""

    def __init__(self, port: int = 0, peer_port: int | None = None) -> None:
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind((LOOPBACK, port))
        self.socket.setblocking(False)
        self.port: int = self.socket.getsockname()[1]
        self._peers = {(LOOPBACK, peer_port)} if peer_port else set()

    def send(self, packet: bytes) -> None:
        for peer in self._peers:
            try:
                self.socket.sendto(packet, peer)
            except OSError:
                continue  # Nobody listening is ordinary for a radio.

    def receive(self) -> list[bytes]:
        packets: list[bytes] = []
        while True:
            try:
                packet, peer = self.socket.recvfrom(_MAX_DATAGRAM_BYTES)
            except BlockingIOError:
                return packets
            except ConnectionResetError:
                continue  # Windows reports here that an earlier packet found no listener.
            self._peers.add(peer)
            packets.append(packet)

    def close(self) -> None:
        self.socket.close()


class UdpRadio:
    """A pair of radios between two loopback UDP ports, run by a thread inside `with`."""

    def __init__(
        self,
        settings: RadioSettings,
        seed: int = 0,
        *,
        air_peer_port: int | None = None,
        ground_peer_port: int | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.downlink = RadioChannel(settings, 2 * seed)
        self.uplink = RadioChannel(settings, 2 * seed + 1)
        self._air = UdpEnd(peer_port=air_peer_port)
        self._ground = UdpEnd(peer_port=ground_peer_port)
        self.air_port, self.ground_port = self._air.port, self._ground.port
        self._clock = clock
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._relay, name="radio", daemon=True)

    def __enter__(self) -> "UdpRadio":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        self._air.close()
        self._ground.close()

    def _relay(self) -> None:
        start_s = self._clock()
        directions = ((self._air, self.downlink, self._ground), (self._ground, self.uplink, self._air))
        while not self._stop.is_set():
            now_s = self._clock() - start_s
            for source, channel, sink in directions:
                for packet in source.receive():
                    channel.send(packet, now_s)
                for packet in channel.receive(now_s):
                    sink.send(packet)
            wait_s = min(self.downlink.next_arrival_s, self.uplink.next_arrival_s) - now_s
            select.select([self._air.socket, self._ground.socket], [], [], min(wait_s, _LONGEST_WAIT_S))
