"""Puts the simulated autopilot and radio on loopback UDP ports, and runs them by the wall clock."""

import select
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from skysweep.simulator.autopilot import COMPANION, RADIO, STEP_S, Autopilot
from skysweep.simulator.radio import RadioChannel, RadioSettings

LOOPBACK = "127.0.0.1"
_MAX_DATAGRAM_BYTES = 65535
_LONGEST_WAIT_S = 0.05


class UdpEnd:
    """A loopback UDP port that sends to the port it is given, or else to whoever has spoken to it."""

    def __init__(self, peer_port: int | None = None) -> None:
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind((LOOPBACK, 0))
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

    def __init__(self, settings: RadioSettings, seed: int = 0, ground_peer_port: int | None = None) -> None:
        self.downlink = RadioChannel(settings, 2 * seed)
        self.uplink = RadioChannel(settings, 2 * seed + 1)
        self._air = UdpEnd()
        self._ground = UdpEnd(peer_port=ground_peer_port)
        self.air_port, self.ground_port = self._air.port, self._ground.port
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
        start_s = time.monotonic()
        directions = ((self._air, self.downlink, self._ground), (self._ground, self.uplink, self._air))
        while not self._stop.is_set():
            now_s = time.monotonic() - start_s
            for source, channel, sink in directions:
                for packet in source.receive():
                    channel.send(packet, now_s)
                for packet in channel.receive(now_s):
                    sink.send(packet)
            wait_s = min(self.downlink.next_arrival_s, self.uplink.next_arrival_s) - now_s
            select.select([self._air.socket, self._ground.socket], [], [], min(wait_s, _LONGEST_WAIT_S))


class UdpPorts:
    """Joins an autopilot's two ports to loopback UDP. Each answers whoever speaks to it."""

    def __init__(self, autopilot: Autopilot, radio_peer_port: int | None = None) -> None:
        self.autopilot = autopilot
        self._ends = {COMPANION: UdpEnd(), RADIO: UdpEnd(peer_port=radio_peer_port)}
        self.companion_port, self.radio_port = self._ends[COMPANION].port, self._ends[RADIO].port

    def exchange(self, wait_s: float = 0) -> None:
        """Sends what is queued, waits up to `wait_s` for packets, and answers them."""
        self._flush()
        select.select([end.socket for end in self._ends.values()], [], [], wait_s)
        for name, end in self._ends.items():
            for packet in end.receive():
                self.autopilot.receive(name, packet)
        self._flush()

    @contextmanager
    def running(self, speed: float = 1) -> Iterator[None]:
        """Meanwhile a thread runs the autopilot by the wall clock, times `speed`."""
        stop = threading.Event()

        def run() -> None:
            start_s, start_wall_s = self.autopilot.time_s, time.monotonic()
            while not stop.is_set():
                self.autopilot.advance(start_s + (time.monotonic() - start_wall_s) * speed)
                self.exchange(STEP_S)

        thread = threading.Thread(target=run, name="autopilot", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def close(self) -> None:
        for end in self._ends.values():
            end.close()

    def _flush(self) -> None:
        for name, end in self._ends.items():
            for packet in self.autopilot.drain(name):
                end.send(packet)


class UdpAutopilot(UdpPorts):
    """Running, and then closed, by `with`."""

    def __init__(self, autopilot: Autopilot, speed: float = 1, radio_peer_port: int | None = None) -> None:
        super().__init__(autopilot, radio_peer_port=radio_peer_port)
        self._speed = speed
        self._parts = ExitStack()

    def __enter__(self) -> "UdpAutopilot":
        self._parts.callback(self.close)
        self._parts.enter_context(self.running(self._speed))
        return self

    def __exit__(self, *_: object) -> None:
        self._parts.close()
