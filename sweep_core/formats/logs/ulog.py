"""PX4's `.ulg` logs, streamed. The track's clock counts from boot.

pyulog is not used, as it holds whole topics in memory and can loop for ever on a damaged file.
"""

import math
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from sweep_core.errors import InputError
from sweep_core.formats.logs.flight_log import FIX_3D, FlightLog, add_gimbal_status
from sweep_core.geo.attitude import angles, quaternion_rotation
from sweep_core.geo.geodesy import is_fix
from sweep_core.geo.track import Track

MAGIC, HEADER_BYTES = b"ULog\x01\x12\x35", 16
CHUNK_BYTES = 2**20
MAX_MESSAGE_BYTES = 2**16 + 6
MESSAGE_KINDS = b"ABCDFILMOPQRS"
RECEIVERS = ("vehicle_gps_position", "sensor_gps")
GIMBAL = "gimbal_device_attitude_status"
TOPICS = {*RECEIVERS, GIMBAL, "vehicle_global_position", "vehicle_attitude", "home_position"}
CODES = {"float": "f", "double": "d", "bool": "B", "char": "B", "int8_t": "b", "int16_t": "h", "int32_t": "i"}
CODES |= {"int64_t": "q", "uint8_t": "B", "uint16_t": "H", "uint32_t": "I", "uint64_t": "Q"}
ATTITUDE_STEP_S = 0.02
STANDING_M_S = 1.0
_FIELD = re.compile(r"(\w+)(?:\[(\d{1,3})\])? (\w+)")

Record = dict[str, float]
Layout = tuple[struct.Struct, list[str]]


def read_ulog(path: Path) -> FlightLog:
    """Positions are the filter's, or the receiver's where those were not logged."""
    reader = _Reader(FlightLog(path, "ulog"))
    with path.open("rb") as file:
        if not file.read(HEADER_BYTES).startswith(MAGIC):
            raise InputError(f"{path}: not a PX4 log")
        for topic, record in _records(file):
            try:
                reader.read(topic, record["timestamp"] / 1e6, record)
            except KeyError:
                continue  # A topic of that name from some other firmware.
    return reader.finished()


class _Reader:
    def __init__(self, log: FlightLog) -> None:
        self._log = log
        self._receiver, self._receiver_topic, self._fixes = Track(), "", 0
        self._home_m: float | None = None
        self._attitude_s = -math.inf

    def read(self, topic: str, time_s: float, record: Record) -> None:
        log = self._log
        if topic == "vehicle_attitude":
            log.attitudes += 1
            # PX4 logs its attitude hundreds of times a second.
            if not 0 <= time_s - self._attitude_s < ATTITUDE_STEP_S and 0.5 < math.hypot(*_q(record)) < 2:
                log.track.add_attitude(time_s, *angles(quaternion_rotation(_q(record))))
                self._attitude_s = time_s
        elif topic == GIMBAL:
            if isinstance(flags := record["device_flags"], int):
                add_gimbal_status(log.track, time_s, _q(record), flags)
        elif topic == "home_position":
            if is_fix(record["lat"], record["lon"]):
                log.track.add_takeoff(time_s, record["lat"], record["lon"])
                self._home_m = record["alt"]
        elif topic == "vehicle_global_position":
            log.positions += self._add(log.track, time_s, *_fix(record))
        elif record["fix_type"] >= FIX_3D and self._receiver_topic in ("", topic):
            if not self._receiver_topic and self._home_m is None and record["vel_m_s"] < STANDING_M_S:
                self._home_m = _fix(record)[2]  # The log starts on arming.
            self._receiver_topic = topic
            self._fixes += self._add(self._receiver, time_s, *_fix(record))
            if log.start_unix_s is None and 1e15 < record["time_utc_usec"] < 7e15:
                log.start_unix_s = record["time_utc_usec"] / 1e6 - time_s

    def finished(self) -> FlightLog:
        if not self._log.positions:
            self._log.track.positions, self._log.positions = self._receiver.positions, self._fixes
        return self._log

    def _add(self, track: Track, time_s: float, lat: float, lon: float, alt_m: float) -> bool:
        return track.add_position(
            time_s, lat, lon, alt_m, None if self._home_m is None else alt_m - self._home_m
        )


def _q(record: Record) -> list[float]:
    return [record["q0"], record["q1"], record["q2"], record["q3"]]


def _fix(record: Record) -> tuple[float, float, float]:
    if "latitude_deg" in record:
        return record["latitude_deg"], record["longitude_deg"], record["altitude_msl_m"]
    if isinstance(record["lat"], int):
        return record["lat"] / 1e7, record["lon"] / 1e7, record["alt"] / 1e3
    return record["lat"], record["lon"], record["alt"]


def _records(file: BinaryIO) -> Iterator[tuple[str, Record]]:
    layouts: dict[str, Layout] = {}
    subscribed: dict[bytes, str] = {}
    for kind, body in _messages(file):
        if kind == ord("D"):
            if (topic := subscribed.get(body[:2])) and len(body) - 2 >= layouts[topic][0].size:
                layout, names = layouts[topic]
                yield topic, dict(zip(names, layout.unpack_from(body, 2), strict=True))
        elif kind == ord("F"):
            name, _, fields = body.decode("latin-1").partition(":")
            if name in TOPICS:
                layouts[name] = _layout(fields)
        elif kind == ord("A") and body[:1] == b"\0" and (name := body[3:].decode("latin-1")) in layouts:
            subscribed[body[1:3]] = name


def _layout(fields: str) -> Layout:
    """As far as the fields are plain numbers. Padding at the end is declared, but not written."""
    codes = ""
    names: list[str] = []
    for field in fields.split(";")[:256]:
        match = _FIELD.fullmatch(field)
        if match is None or match[1] not in CODES:
            break
        count = int(match[2] or 1)
        if match[3].startswith("_padding"):
            codes += "x" * count
        else:
            codes += CODES[match[1]] * count
            names += [f"{match[3]}{index}" for index in range(count)] if match[2] else [match[3]]
    return struct.Struct("<" + codes.rstrip("x")), names


def _messages(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    buffer, at, in_step = b"", 0, True
    while True:
        chunk = file.read(CHUNK_BYTES)
        buffer, at = buffer[at:] + chunk, 0
        limit = len(buffer) - (MAX_MESSAGE_BYTES if chunk else 2)
        while at < limit:
            kind, end = buffer[at + 2], at + 3 + buffer[at] + 256 * buffer[at + 1]
            # There is no checksum. After damage, only a short data message before another is believed.
            follows = end + 2 >= len(buffer) or buffer[end + 2] in (MESSAGE_KINDS if in_step else b"D")
            believable = kind in MESSAGE_KINDS if in_step else kind == ord("D") and buffer[at + 1] < 2
            in_step = believable and follows and end <= len(buffer)
            if in_step:
                yield kind, buffer[at + 3 : end]
            at = end if in_step else at + 1
        if not chunk:
            return
