"""Sessions between an aircraft and the station, sealed with AES-CCM.

Each end puts 64 fresh random bits into a session's keys, and a packet's nonce is its number in the session.
Nothing is stored and no clock is read, so no reboot, kill, restored disk or wrong date can repeat a nonce,
and nothing recorded in one session opens in another.
"""

from dataclasses import dataclass
from enum import IntEnum

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESCCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

VERSION = 1
KEY_BYTES = 32
SALT_BYTES = 8
PACKET_BYTES = 128
REPLAY_WINDOW = 64
_ID_BYTES = 8
_LABEL_BYTES = 2
_NUMBER_BYTES = 3
_TAG_BYTES = 8
_HEADER_BYTES = 1 + _LABEL_BYTES + _NUMBER_BYTES
BODY_BYTES = PACKET_BYTES - _HEADER_BYTES - _TAG_BYTES
LAST_NUMBER = 256**_NUMBER_BYTES - 1


class Packet(IntEnum):
    """A packet's first byte: the format's version, then its kind."""

    HELLO = VERSION << 4 | 0
    WELCOME = VERSION << 4 | 1
    FROM_AIR = VERSION << 4 | 2
    FROM_GROUND = VERSION << 4 | 3


@dataclass(frozen=True)
class Hello:
    aircraft_id: str
    air_salt: bytes

    @staticmethod
    def claimed_by(packet: bytes) -> "Hello | None":
        """Unproven until `sealed` with the aircraft's key gives the same packet."""
        if len(packet) != 1 + _ID_BYTES + SALT_BYTES + _TAG_BYTES or packet[0] != Packet.HELLO:
            return None
        return Hello(packet[1 : 1 + _ID_BYTES].hex(), packet[1 + _ID_BYTES : -_TAG_BYTES])

    def sealed(self, link_key: bytes) -> bytes:
        return _signed(link_key, Packet.HELLO, self, b"", bytes.fromhex(self.aircraft_id) + self.air_salt)

    def welcome(self, link_key: bytes, ground_salt: bytes) -> bytes:
        return _signed(link_key, Packet.WELCOME, self, ground_salt, ground_salt)


@dataclass
class Window:
    """Which of the latest packet numbers have been marked. Bit 0 stands for `highest`."""

    highest: int = 0
    bits: int = 0

    def __contains__(self, number: int) -> bool:
        return number <= self.highest and bool(self.bits >> (self.highest - number) & 1)

    def mark(self, number: int) -> None:
        if number > self.highest:
            self.bits <<= min(number - self.highest, REPLAY_WINDOW)
            self.highest = number
        if self.highest - number < REPLAY_WINDOW:
            self.bits = (self.bits | 1 << (self.highest - number)) % 2**REPLAY_WINDOW


class Session:
    def __init__(self, link_key: bytes, hello: Hello, ground_salt: bytes, *, in_air: bool) -> None:
        kinds = (Packet.FROM_AIR, Packet.FROM_GROUND)
        own, other = kinds if in_air else reversed(kinds)
        self._sealer = _cipher(link_key, own, hello, ground_salt)
        self._opener = _cipher(link_key, other, hello, ground_salt)
        self._own_prefix = bytes([own]) + ground_salt[:_LABEL_BYTES]
        self._other_prefix = bytes([other]) + ground_salt[:_LABEL_BYTES]
        self.last_sent = 0
        self.opened = Window()

    def seal(self, body: bytes) -> bytes:
        """Raises OverflowError past `LAST_NUMBER`, rather than use a nonce again."""
        self.last_sent += 1
        header = self._own_prefix + self.last_sent.to_bytes(_NUMBER_BYTES, "big")
        return header + self._sealer.encrypt(_nonce(self.last_sent), body, header)

    def open(self, packet: bytes) -> tuple[int, bytes] | None:
        """The number and body of a packet that is this session's, unaltered, and not seen before."""
        if not packet.startswith(self._other_prefix) or len(packet) <= _HEADER_BYTES + _TAG_BYTES:
            return None
        header = packet[:_HEADER_BYTES]
        number = int.from_bytes(header[-_NUMBER_BYTES:], "big")
        if number in self.opened or number <= self.opened.highest - REPLAY_WINDOW:
            return None
        try:
            body = self._opener.decrypt(_nonce(number), packet[_HEADER_BYTES:], header)
        except InvalidTag:
            return None
        self.opened.mark(number)
        return number, body


def ground_salt_in(welcome: bytes) -> bytes:
    return welcome[1 : 1 + SALT_BYTES]


def _signed(link_key: bytes, kind: Packet, hello: Hello, ground_salt: bytes, fields: bytes) -> bytes:
    """The key depends on every field, so that it only ever seals this one packet."""
    header = bytes([kind]) + fields
    return header + _cipher(link_key, kind, hello, ground_salt).encrypt(_nonce(0), b"", header)


def _cipher(link_key: bytes, kind: Packet, hello: Hello, ground_salt: bytes) -> AESCCM:
    purpose = b"skysweep radio" + bytes([kind]) + bytes.fromhex(hello.aircraft_id)
    key = HKDF(SHA256(), KEY_BYTES, salt=hello.air_salt + ground_salt, info=purpose).derive(link_key)
    return AESCCM(key, tag_length=_TAG_BYTES)


def _nonce(number: int) -> bytes:
    return number.to_bytes(12, "big")
