"""ArduPilot's on-board `.bin` logs, streamed. The track's clock counts from boot."""

import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sweep_core.formats.logs.flight_log import FIX_3D, FlightLog
from sweep_core.formats.logs.framing import Bytes, Offsets, chunks_of_records
from sweep_core.geo.geodesy import Floats
from sweep_core.geo.track import Track

MAGIC = b"\xa3\x95"
HEADER_BYTES = 3
FORMAT_TYPE, FORMAT = 0x80, struct.Struct("<BB4s16s64s")
WANTED = {"GPS", "POS", "ATT", "ORGN", "MNT"}
TYPES = dict(zip("bBhHiIfdqQcCeELMg", "bBhHiIfdqQhHiIiBe", strict=True))
TYPES |= {"n": "S4", "N": "S16", "Z": "S64", "a": "S64"}
SCALES = {"c": 0.01, "C": 0.01, "e": 0.01, "E": 0.01, "L": 1e-7}
GPS_EPOCH_UNIX_S = 315_964_800
WEEK_S = 604_800
LEAP_SECONDS = ((1930, 18), (1851, 17), (0, 16))
"""From which GPS week on."""
HOME_ORIGIN = 1

Columns = dict[str, Floats]


def read_dataflash(path: Path) -> FlightLog:
    """Positions are the filter's (POS), or the receiver's (GPS) in logs too old to have those."""
    log, receiver = FlightLog(path, "dataflash"), Track()
    counts = log.details["messages"] = {"POS": 0, "GPS": 0}
    for name, columns in _Formats().tables(path):
        with suppress(KeyError):  # A message of that name from some other firmware.
            _read(log, receiver, counts, name, columns)
    if not counts["POS"]:
        log.track.positions = receiver.positions
    log.positions = counts["POS"] or counts["GPS"]
    return log


def _read(log: FlightLog, receiver: Track, counts: dict[str, int], name: str, columns: Columns) -> None:
    if "I" in columns:  # Of several receivers or gimbals, the first.
        columns = _rows(columns, columns["I"] == 0)
    # In old GPS messages TimeMS is the time of the week, and T the time since boot.
    columns["time_s"] = (
        columns["TimeUS"] / 1e6 if "TimeUS" in columns else columns["T" if name == "GPS" else "TimeMS"] / 1e3
    )
    heights = (columns[field] for field in ("RelHomeAlt", "RelAlt", "RAlt") if field in columns)
    columns["height_m"] = next(heights, np.full(len(columns["time_s"]), np.nan))
    position = "Lat", "Lng", "Alt", "height_m"
    if name == "ATT":
        log.attitudes += len(_each(log.track.add_attitude, columns, "Yaw", "Pitch", "Roll"))
    elif name == "POS":
        counts[name] += _each(log.track.add_position, columns, *position).count(True)
    elif name == "GPS":
        fixes = _rows(columns, columns["Status"] >= FIX_3D)
        counts[name] += _each(receiver.add_position, fixes, *position).count(True)
        log.start_unix_s = log.start_unix_s or _start_unix_s(fixes)
    elif name == "ORGN":
        _each(log.track.add_takeoff, _rows(columns, columns["Type"] == HOME_ORIGIN), "Lat", "Lng")
    elif name == "MNT":
        # Whichever yaw the gimbal does not report is NaN, and the track leaves that out.
        for yaw in ("YawE", "YawB"):
            add = partial(log.track.add_gimbal, yaw_from_north=yaw == "YawE")
            _each(add, columns, yaw, "Pitch", "Roll")


def _start_unix_s(fixes: Columns) -> float | None:
    weeks, weeks_ms = (fixes["GWk"], fixes["GMS"]) if "GWk" in fixes else (fixes["Week"], fixes["TimeMS"])
    for week, week_ms, time_s in zip(weeks, weeks_ms, fixes["time_s"], strict=True):
        if 1000 < week < 10_000 and 0 <= week_ms <= WEEK_S * 1000 and 0 <= time_s < 1e8:
            leap_s = next(seconds for since, seconds in LEAP_SECONDS if week >= since)
            return float(GPS_EPOCH_UNIX_S + week * WEEK_S + week_ms / 1e3 - leap_s - time_s)
    return None


def _rows(columns: Columns, wanted: NDArray[np.bool_]) -> Columns:
    return {field: values[wanted] for field, values in columns.items()}


def _each(add: Callable[..., object], columns: Columns, *fields: str) -> list[object]:
    """Calls `add` with each row's time and these fields."""
    return list(map(add, *(columns[field].tolist() for field in ("time_s", *fields))))


class _Formats:
    """A log describes its own kinds of record, in records of one kind that is known."""

    def __init__(self) -> None:
        self._lengths = np.zeros(256, np.intp)
        self._lengths[FORMAT_TYPE] = HEADER_BYTES + FORMAT.size
        self._wanted: dict[int, tuple[str, list[tuple[str, str]]]] = {}

    def tables(self, path: Path) -> Iterator[tuple[str, Columns]]:
        for data, starts in chunks_of_records(path, self._find):
            kinds = data[starts + 2]
            for kind, (name, fields) in self._wanted.items():
                bodies = data[starts[kinds == kind, None] + np.arange(HEADER_BYTES, self._lengths[kind])]
                records = bodies.view(_layout(code for _, code in fields))[:, 0]
                with np.errstate(invalid="ignore"):  # Damage can spell a signalling NaN.
                    columns = {
                        field: records[f"f{index}"].astype(np.float64) * SCALES.get(code, 1)
                        for index, (field, code) in enumerate(fields)
                        if code not in "nNZa"
                    }
                yield name, columns

    def _find(self, data: Bytes, size: int) -> tuple[Offsets, Offsets]:
        """There is no checksum, so a record counts only if the next starts where it ends."""
        marked = (data[:-1] == MAGIC[0]) & (data[1:] == MAGIC[1])
        starts = np.flatnonzero(marked)
        marked[max(size - 1, 0) : size + 1] = True
        for start in starts[data[starts + 2] == FORMAT_TYPE].tolist():
            if marked[start + self._lengths[FORMAT_TYPE]]:
                self._define(*FORMAT.unpack_from(data.data, start + HEADER_BYTES))
        ends = starts + self._lengths[data[starts + 2]]
        believed = (ends > starts) & marked[ends]
        return starts[believed], ends[believed]

    def _define(self, kind: int, length: int, *texts: bytes) -> None:
        name, codes, fields = (text.partition(b"\0")[0].decode("latin-1") for text in texts)
        if length < HEADER_BYTES or self._lengths[kind]:
            return
        self._lengths[kind] = length
        readable = name in WANTED and codes and set(codes) <= TYPES.keys()
        if readable and _layout(codes).itemsize == length - HEADER_BYTES:
            self._wanted[kind] = name, list(zip(fields.split(",") + [""] * len(codes), codes, strict=False))


def _layout(codes: Iterable[str]) -> np.dtype[np.void]:
    return np.dtype([(f"f{index}", f"<{TYPES[code]}") for index, code in enumerate(codes)])
