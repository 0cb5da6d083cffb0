"""Telemetry logs: each MAVLink frame behind the Unix microsecond at which it was received."""

import re
from pathlib import Path

from pymavlink.dialects.v20 import ardupilotmega as dialect

from sweep_core.formats.logs.flight_log import FlightLog
from sweep_core.formats.logs.mavlink import MESSAGE_TYPES, MavlinkReader

CHUNK_BYTES = 2**20
LOOKAHEAD_BYTES = 320
RECORD_START = re.compile(rb"\x00[\x00-\x0f].{6}[\xfd\xfe]", re.DOTALL)
WANTED_IDS = {getattr(dialect, f"MAVLINK_MSG_ID_{name}") for name in MESSAGE_TYPES}


def read_tlog(path: Path) -> FlightLog:
    """Frames are split here and only the wanted ones decoded, which is several times as fast."""
    log = FlightLog(path, "tlog", start_unix_s=0.0)
    reader, decode = MavlinkReader(log.track), dialect.MAVLink(None).decode
    buffer, at = b"", 0
    with path.open("rb") as file:
        while True:
            chunk = file.read(CHUNK_BYTES)
            buffer, at = buffer[at:] + chunk, 0
            limit = len(buffer) - (LOOKAHEAD_BYTES if chunk else 15)
            while at < limit:
                magic = buffer[at + 8]
                if magic == 0xFD:
                    end = at + 20 + buffer[at + 9] + 13 * (buffer[at + 10] & 1)
                    message_id = buffer[at + 15] if buffer[at + 16 : at + 18] == b"\0\0" else -1
                else:
                    end, message_id = at + 16 + buffer[at + 9], buffer[at + 13]
                if magic in (0xFD, 0xFE) and not buffer[at] and end <= len(buffer):
                    if message_id in WANTED_IDS:
                        try:
                            message = decode(bytearray(buffer[at + 8 : end]))
                        except dialect.MAVError:
                            pass
                        else:
                            reader.feed(message, int.from_bytes(buffer[at : at + 8], "big") / 1e6)
                            at = end
                            continue
                    elif RECORD_START.match(buffer, end):
                        at = end
                        continue
                found = RECORD_START.search(buffer, at + 1)
                at = found.start() if found else max(limit, at + 1)
            if not chunk:
                break
    log.positions, log.attitudes = reader.positions, reader.attitudes
    return log
