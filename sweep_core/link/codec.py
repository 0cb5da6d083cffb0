"""MAVLink 2 messages to and from bytes, with no socket and none of pymavlink's global state."""

from dataclasses import dataclass
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

__all__ = [
    "MARKER_V1",
    "MARKER_V2",
    "SIGNATURE_BYTES",
    "STATION",
    "Codec",
    "Identity",
    "Message",
    "companion",
    "mavlink",
]

Message = Any
"""One of pymavlink's generated message classes."""

MARKER_V1, MARKER_V2 = 0xFE, 0xFD
SIGNATURE_BYTES = 13


@dataclass(frozen=True)
class Identity:
    system: int
    component: int
    mav_type: int | None = None
    """What its heartbeat announces; None for a sender that makes its own heartbeats, or none."""

    def heartbeat(self) -> Message:
        return mavlink.MAVLink_heartbeat_message(
            self.mav_type, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, mavlink.MAV_STATE_ACTIVE, 3
        )

    def is_target_of(self, message: Message) -> bool:
        system, component = getattr(message, "target_system", 0), getattr(message, "target_component", 0)
        return system in (0, self.system) and component in (0, self.component)


STATION = Identity(251, mavlink.MAV_COMP_ID_MISSIONPLANNER, mavlink.MAV_TYPE_ONBOARD_CONTROLLER)
"""ArduPilot's link failsafe listens for system 255 and PX4's for any heartbeat of type GCS. The station is
neither, so that it cannot hide the loss of the pilot's ground station, nor trip a failsafe by stopping."""


def companion(system: int) -> Identity:
    """The agent, as a part of the vehicle with this system id."""
    return Identity(system, mavlink.MAV_COMP_ID_ONBOARD_COMPUTER, mavlink.MAV_TYPE_ONBOARD_CONTROLLER)


class Codec:
    """Decodes one byte stream. Encoding and decoding may each have their own thread."""

    def __init__(self, identity: Identity) -> None:
        self.identity = identity
        self._packer = mavlink.MAVLink(None)
        self._parser = mavlink.MAVLink(None)
        self._unread = bytearray()

    def encode(self, message: Message) -> bytes:
        self._packer.srcSystem, self._packer.srcComponent = self.identity.system, self.identity.component
        frame = bytes(message.pack(self._packer))
        self._packer.seq = (self._packer.seq + 1) % 256
        return frame

    def decode(self, data: bytes) -> list[Message]:
        """The messages that `data` completes. Noise and unknown messages are passed over.

        After a bad frame the search resumes at its second byte. pymavlink's own stream parser skips the
        length that the frame claimed, and so loses the good frames that follow a cut one.
        """
        unread = self._unread
        unread += data
        messages, start = [], 0
        while start + 3 <= len(unread):
            length = _frame_length(*unread[start : start + 3])
            if start + length > len(unread):
                break
            if length and (message := self._parse(unread[start : start + length])):
                messages.append(message)
                start += length
            else:
                start += 1
        del unread[:start]
        return messages

    def _parse(self, frame: bytearray) -> Message | None:
        try:
            message = self._parser.decode(frame)
        except (mavlink.MAVError, ValueError):
            return None
        # An unknown id has no checksum that could be checked, so it is as likely to be noise.
        return None if isinstance(message, mavlink.MAVLink_unknown) else message


def _frame_length(marker: int, payload_bytes: int, flags: int) -> int:
    """0 where no frame starts like this."""
    if marker == MARKER_V2 and flags <= mavlink.MAVLINK_IFLAG_SIGNED:
        return 12 + payload_bytes + SIGNATURE_BYTES * flags
    return 8 + payload_bytes if marker == MARKER_V1 else 0
