"""Reads a log of any known kind. Each reader is imported only when a file needs it."""

from importlib import import_module
from pathlib import Path

from sweep_core.errors import InputError
from sweep_core.formats.logs.flight_log import FlightLog

READERS = {".tlog": "tlog", ".bin": "dataflash", ".ulg": "ulog", ".srt": "subtitles", ".csv": "csv_log"}


def read_log(path: Path) -> FlightLog:
    """A log that may hold no position."""
    if not path.is_file():
        raise InputError(f"{path}: no such log file")
    kind = READERS.get(path.suffix.lower())
    if kind is None:
        raise InputError(f"{path}: not a flight log: give one of {', '.join(READERS)}")
    log: FlightLog = getattr(import_module(f"{__package__}.{kind}"), f"read_{kind}")(path)
    return log


def read_flight(path: Path) -> FlightLog:
    """A log that can place frames."""
    log = read_log(path)
    if not log.positions:
        raise InputError(f"{path}: this log holds no position: it is empty, damaged, or never had a GPS fix")
    return log
