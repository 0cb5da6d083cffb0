"""Telemetry logs: each MAVLink frame behind the Unix microsecond at which it was received.

pymavlink gives the layouts and the checksum. Its own decoder takes several times as long.
"""

from collections import namedtuple
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from sweep_core.formats.logs.flight_log import FlightLog
from sweep_core.formats.logs.framing import Bytes, Offsets, chunks_of_records
from sweep_core.formats.logs.mavlink import MESSAGE_TYPES, MavlinkReader
from sweep_core.link.codec import MARKER_V1, MARKER_V2, SIGNATURE_BYTES, Message, mavlink

STAMP_BYTES, CHECKSUM_BYTES = 8, 2
WANTED = {kind.id: kind for kind in mavlink.mavlink_map.values() if kind.msgname in MESSAGE_TYPES}


def read_tlog(path: Path) -> FlightLog:
    log = FlightLog(path, "tlog", start_unix_s=0.0)
    reader = MavlinkReader(log.track)
    for data, starts in chunks_of_records(path, _find):
        frames = _Frames(data, starts[_Frames(data, starts).wanted])
        messages = {number: frames.messages(number) for number in WANTED}
        times_s = data[frames.starts[:, None] + np.arange(STAMP_BYTES)].view(">u8")[:, 0] / 1e6
        columns = frames.ids, frames.systems, frames.components, times_s
        for number, system, component, time_s in zip(*(column.tolist() for column in columns), strict=True):
            reader.read(WANTED[number].msgname, system, component, next(messages[number]), time_s)
    log.positions, log.attitudes = reader.positions, reader.attitudes
    return log


def _find(data: Bytes, size: int) -> tuple[Offsets, Offsets]:
    """A wanted frame counts if its checksum is right, and any other if a record starts where it ends."""
    markers = data[STAMP_BYTES:]
    marked = ((markers == MARKER_V1) | (markers == MARKER_V2)) & (data[:-STAMP_BYTES] == 0)
    marked &= data[1 : 1 - STAMP_BYTES] < 16  # Stamps are before the year 2112.
    frames = _Frames(data, np.flatnonzero(marked))
    believed = marked[frames.ends]
    believed[frames.wanted] = _Frames(data, frames.starts[frames.wanted]).are_intact()
    return frames.starts[believed], frames.ends[believed]


class _Frames:
    """The headers of records in MAVLink 1 or 2, as parallel arrays."""

    def __init__(self, data: Bytes, starts: Offsets) -> None:
        self._data, self.starts = data, starts
        first = starts + STAMP_BYTES
        is_v2 = data[first] == MARKER_V2
        sender = first + 3 + 2 * is_v2
        self.systems, self.components = data[sender], data[sender + 1]
        low, middle, high = (data[sender + place].astype(np.intp) for place in (2, 3, 4))
        self.ids = low + is_v2 * (middle << 8 | high << 16)
        self.wanted = np.isin(self.ids, list(WANTED))
        self._payloads, self._lengths = sender + 3 + 2 * is_v2, data[first + 1]
        signed = is_v2 & (data[first + 2] & mavlink.MAVLINK_IFLAG_SIGNED > 0)
        self.ends = self._payloads + self._lengths + CHECKSUM_BYTES + SIGNATURE_BYTES * signed

    def are_intact(self) -> list[bool]:
        raw, extras = (
            self._data.tobytes(),
            {number: bytes([kind.crc_extra]) for number, kind in WANTED.items()},
        )
        columns = self.ids, self.starts + STAMP_BYTES + 1, self._payloads + self._lengths
        return [
            mavlink.x25crc(raw[start:end] + extras[number]).crc == raw[end] + 256 * raw[end + 1]
            for number, start, end in zip(*(column.tolist() for column in columns), strict=True)
        ]

    def messages(self, number: int) -> Iterator[Message]:
        """Those of one kind. MAVLink 2 leaves out a payload's last zeros, and MAVLink 1 its later fields."""
        rows, (layout, message) = self.ids == number, _layout(number)
        offsets = np.arange(layout.itemsize)
        payloads = self._data[self._payloads[rows, None] + offsets] * (offsets < self._lengths[rows, None])
        return map(message._make, payloads.view(layout)[:, 0].tolist())


@cache
def _layout(number: int) -> tuple[np.dtype[np.void], Any]:
    """Of a kind of message, and a named tuple for its fields."""
    kind = WANTED[number]
    types = dict(zip(kind.fieldnames, kind.fieldtypes, strict=True))
    fields = [
        (
            name,
            {"float": "float32"}.get(types[name], types[name].removesuffix("_t")),
            (count,) if count else (),
        )
        for name, count in zip(kind.ordered_fieldnames, kind.array_lengths, strict=True)
    ]
    return np.dtype(fields).newbyteorder("<"), namedtuple(kind.msgname, kind.ordered_fieldnames)
