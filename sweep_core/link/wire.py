"""What sealed packets say, and how they ride in TUNNEL messages. docs/delivery.md has the layouts."""

import hashlib
import struct
from dataclasses import dataclass
from enum import IntEnum

from sweep_core.link.codec import Message, mavlink
from sweep_core.link.sealing import BODY_BYTES, PACKET_BYTES, Window

TUNNEL_PAYLOAD_TYPE = 0xD35B
"""In the range that MAVLink leaves unregistered."""
TUNNEL_OVERHEAD_BYTES = 17

ID_BYTES = 8
CONTENT_BYTES = BODY_BYTES - 1 - ID_BYTES
"""What a report has room for after its topic and incident."""
_KEY_BYTES = 6
PIECE_BYTES = BODY_BYTES - 1 - _KEY_BYTES - 2
MAX_PIECES = 64
MAX_ACKED_PARCELS = 4
_HAS_INCIDENT = 0x80
_ACK = struct.Struct(">3sIB8s")
_HOLD_STEP_S = 0.02


class Topic(IntEnum):
    PING = 0
    SIGHTING = 1
    STATUS = 2
    FOOTPRINTS = 3
    PIECE = 4
    THUMBNAIL = 5
    STATUS_TEXTS = 6


def tunnel(packet: bytes, system: int, component: int) -> Message:
    return mavlink.MAVLink_tunnel_message(
        system, component, TUNNEL_PAYLOAD_TYPE, len(packet), packet.ljust(PACKET_BYTES, b"\0")
    )


def packet_in(message: Message) -> bytes:
    """Empty where the TUNNEL message is somebody else's."""
    if message.payload_type != TUNNEL_PAYLOAD_TYPE:
        return b""
    return bytes(message.payload[: message.payload_length])


@dataclass(frozen=True)
class Report:
    """Anything that the aircraft says: the body of one packet, or a parcel of pieces."""

    topic: Topic
    content: bytes = b""
    incident_id: str | None = None

    def pack(self) -> bytes:
        if self.incident_id is None:
            return bytes([self.topic]) + self.content
        return bytes([self.topic | _HAS_INCIDENT]) + bytes.fromhex(self.incident_id) + self.content

    @staticmethod
    def unpack(data: bytes) -> "Report":
        topic = Topic(data[0] & ~_HAS_INCIDENT)
        if data[0] & _HAS_INCIDENT:
            return Report(topic, data[1 + ID_BYTES :], data[1 : 1 + ID_BYTES].hex())
        return Report(topic, data[1:])


@dataclass(frozen=True)
class Piece:
    """Part of a parcel. Parcels are named by their content, so a transfer resumes in any later session."""

    key: bytes
    index: int
    count: int
    data: bytes

    def pack(self) -> bytes:
        return self.key + bytes([self.index, self.count]) + self.data

    @staticmethod
    def unpack(content: bytes) -> "Piece":
        index, count = content[_KEY_BYTES : _KEY_BYTES + 2]
        if not index < count <= MAX_PIECES:
            raise ValueError(f"piece {index} of {count}")
        return Piece(content[:_KEY_BYTES], index, count, content[_KEY_BYTES + 2 :])


def parcel_key(parcel: bytes) -> bytes:
    return hashlib.sha256(parcel).digest()[:_KEY_BYTES]


def pieces_of(report: Report) -> list[Piece]:
    parcel = report.pack()
    key, starts = parcel_key(parcel), range(0, len(parcel), PIECE_BYTES)
    if len(starts) > MAX_PIECES:
        raise ValueError(f"{len(parcel)} bytes are too many for the radio")
    return [Piece(key, i, len(starts), parcel[start : start + PIECE_BYTES]) for i, start in enumerate(starts)]


@dataclass(frozen=True)
class Ack:
    """The station's only word. Each repeats the ones before it, so that losing one costs little."""

    stored: Window
    """The packets whose content the station has committed."""
    held_s: float
    """How long the station kept the highest of them before answering."""
    incident_id: str
    parcels: dict[bytes, int]
    """A bit for each piece in hand. The last bit is set only after the commit."""

    def pack(self) -> bytes:
        head = _ACK.pack(
            self.stored.highest.to_bytes(3, "big"),
            self.stored.bits % 2**32,
            min(255, round(self.held_s / _HOLD_STEP_S)),
            bytes.fromhex(self.incident_id),
        )
        bitmaps = {
            key: bits.to_bytes((bits.bit_length() + 7) // 8, "big") for key, bits in self.parcels.items()
        }
        return head + b"".join(key + bytes([len(bitmap)]) + bitmap for key, bitmap in bitmaps.items())

    @staticmethod
    def unpack(body: bytes) -> "Ack":
        highest, bits, held, incident = _ACK.unpack_from(body)
        parcels, rest = {}, body[_ACK.size :]
        while rest:
            end = _KEY_BYTES + 1 + rest[_KEY_BYTES]
            parcels[rest[:_KEY_BYTES]] = int.from_bytes(rest[_KEY_BYTES + 1 : end], "big")
            rest = rest[end:]
        return Ack(Window(int.from_bytes(highest, "big"), bits), held * _HOLD_STEP_S, incident.hex(), parcels)
