"""Serial, UDP and TCP behind one interface. A port that raises OSError is closed and opened anew."""

import os
import select
import socket
import time
from typing import Any, Protocol

import serial

from sweep_core.link.address import Address, NetworkAddress, SerialAddress
from sweep_core.link.codec import Codec, Identity, Message

READ_WAIT_S = 0.1
SILENT_PEER_S = 10.0
"""Every MAVLink peer sends a heartbeat each second, so one that is silent this long has gone."""
MAX_UDP_PEERS = 64


class Port(Protocol):
    @property
    def number(self) -> int | None:
        """The local UDP or TCP port."""

    def read(self) -> list[Message]:
        """Waits at most `READ_WAIT_S`."""

    def write(self, frame: bytes, target_system: int) -> bool:
        """Never waits long: like a radio, a port that is full drops the frame."""

    def close(self) -> None: ...


def open_port(address: Address) -> Port:
    if isinstance(address, SerialAddress):
        return _SerialPort(address)
    return _UdpPort(address) if address.protocol == "udp" else _TcpPort(address)


def _decoder() -> Codec:
    return Codec(Identity(0, 0))


class _SerialPort:
    number = None

    def __init__(self, address: SerialAddress) -> None:
        try:
            self._serial = serial.Serial(
                address.device, address.baud, timeout=READ_WAIT_S, write_timeout=0.2, exclusive=True
            )
        except OSError:
            raise
        except Exception as error:  # pyserial lets ValueError and termios.error through.
            raise OSError(str(error)) from error
        self._codec = _decoder()

    def read(self) -> list[Message]:
        first = self._serial.read(1)
        return self._codec.decode(first + self._serial.read(self._serial.in_waiting)) if first else []

    def write(self, frame: bytes, target_system: int) -> bool:
        return self._serial.write(frame) == len(frame)

    def close(self) -> None:
        self._serial.close()


class _UdpPort:
    """Listening, it answers everyone that it has heard lately, or only the peer that the target is behind."""

    def __init__(self, address: NetworkAddress) -> None:
        family, _, _, _, place = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_DGRAM)[0]
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._fixed_peer = None if address.listens else place
        self._peers: dict[Any, _UdpPeer] = {}
        try:
            if address.listens:
                self._socket.bind(place)
            else:
                self._socket.connect(place)
        except OSError:
            self._socket.close()
            raise
        self.number: int = self._socket.getsockname()[1]

    def read(self) -> list[Message]:
        if not select.select([self._socket], [], [], READ_WAIT_S)[0]:
            return []
        try:
            data, sender = self._socket.recvfrom(65535)
        except (BlockingIOError, ConnectionError):  # An earlier datagram found nobody listening.
            return []
        peer = self._peers.get(sender) or _UdpPeer()
        # A serial bridge may cut frames across datagrams, so each peer is decoded as a stream.
        messages = peer.codec.decode(data)
        peer.systems.update(message.get_srcSystem() for message in messages)
        peer.heard_at_s = now_s = time.monotonic()
        # Replaced, not changed, since `write` reads it on other threads.
        peers = {place: p for place, p in self._peers.items() if now_s - p.heard_at_s < SILENT_PEER_S}
        if len(peers) < MAX_UDP_PEERS:
            peers[sender] = peer
        self._peers = peers
        return messages

    def write(self, frame: bytes, target_system: int) -> bool:
        if self._fixed_peer:
            return self._socket.send(frame) > 0
        peers = self._peers
        places = [place for place, peer in peers.items() if target_system in peer.systems] or list(peers)
        sent = False
        for place in places:
            try:
                sent |= self._socket.sendto(frame, place) > 0
            except OSError:
                continue  # One peer's lost route is no reason to leave out the others.
        return sent

    def close(self) -> None:
        self._socket.close()


class _UdpPeer:
    def __init__(self) -> None:
        self.codec = _decoder()
        self.systems: set[int] = set()
        self.heard_at_s = 0.0


class _TcpPort:
    def __init__(self, address: NetworkAddress) -> None:
        self._streams: dict[socket.socket, Codec] = {}
        self._heard_at_s: dict[socket.socket, float] = {}
        self._server = None
        place = (address.host, address.port)
        if address.listens:
            family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
            own = self._server = socket.create_server(place, family=family)
            own.setblocking(False)
        else:
            own = socket.create_connection(place, timeout=2)
            self._adopt(own)
        self.number: int = own.getsockname()[1]

    def read(self) -> list[Message]:
        watched = [*self._streams, self._server] if self._server else list(self._streams)
        messages = []
        for stream in select.select(watched, [], [], READ_WAIT_S)[0]:
            try:
                if stream is self._server:
                    self._adopt(stream.accept()[0])
                elif data := stream.recv(65536):
                    self._heard_at_s[stream] = time.monotonic()
                    messages += self._streams[stream].decode(data)
                else:
                    raise ConnectionError("the peer closed the connection")
            except BlockingIOError:
                continue
            except OSError as error:
                self._drop(stream, error)
        for stream, heard_at_s in list(self._heard_at_s.items()):
            if time.monotonic() - heard_at_s > SILENT_PEER_S:  # A peer that loses power closes nothing.
                self._drop(stream, TimeoutError("the peer fell silent"))
        return messages

    def write(self, frame: bytes, target_system: int) -> bool:
        sent = False
        for stream in list(self._streams):
            try:
                sent |= stream.send(frame) == len(frame)
            except OSError:
                continue  # Full, or broken, which `read` will find.
        return sent

    def close(self) -> None:
        for stream in [*self._streams, self._server]:
            if stream:
                stream.close()

    def _adopt(self, stream: socket.socket) -> None:
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        stream.setblocking(False)
        self._streams[stream] = _decoder()
        self._heard_at_s[stream] = time.monotonic()

    def _drop(self, stream: socket.socket, error: OSError) -> None:
        if self._server is None:
            raise error
        if stream is not self._server:
            del self._streams[stream], self._heard_at_s[stream]
            stream.close()


def describe(error: OSError) -> str:
    """The cause alone, without the numbers and repeated names that pyserial adds."""
    if isinstance(error, serial.SerialException) and error.errno:
        return "in use by another program" if "lock" in str(error) else os.strerror(error.errno)
    return error.strerror or str(error)
