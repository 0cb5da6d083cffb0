"""Dates and times as cameras, loggers and file names spell them."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

_ZONE = r"(?:\s?(Z|UTC)|([+-])(\d\d):?(\d\d))?"
_WRITTEN = re.compile(
    r"(?<!\d)(\d{4})[-:./](\d\d?)[-:./](\d\d?)[T ]{1,2}(\d\d?):(\d\d?):(\d\d?)(?:[.,:](\d{1,9}))?" + _ZONE
)
_IN_NAME = re.compile(
    r"(?<!\d)(20\d\d)[-_]?(\d\d)[-_]?(\d\d)[-T_ ]?(\d\d)[-_.:]?(\d\d)[-_.:]?(\d\d)(?:\.?(\d{1,9}))?(Z)?()()()"
)


@dataclass(frozen=True)
class Stamp:
    time: datetime
    """UTC if `zoned`; otherwise the clock's own reading, labelled UTC."""
    zoned: bool

    @property
    def unix_s(self) -> float:
        return self.time.timestamp()

    def __str__(self) -> str:
        text = self.time.replace(tzinfo=None).isoformat(timespec="milliseconds")
        return text + "Z" if self.zoned else text


def find_stamp(text: str) -> Stamp | None:
    """The first year-month-day and time of day in the text."""
    return _stamp(_WRITTEN.search(text))


def stamp_in_name(name: str) -> Stamp | None:
    """As in `2018080501004640Z.jpg`, `DJI_20240131142501_0001_V.MP4` or `2024-01-31_14-25-01.5.png`."""
    return _stamp(_IN_NAME.search(name))


def _stamp(match: re.Match[str] | None) -> Stamp | None:
    if match is None:
        return None
    year, month, day, hour, minute, second = map(int, match.groups()[:6])
    fraction, utc, sign, zone_hours, zone_minutes = match.groups()[6:]
    if not 1970 <= year < 2200:
        return None
    try:
        time = datetime(year, month, day, hour, minute, second, tzinfo=timezone.utc)
    except ValueError:
        return None
    time += timedelta(seconds=float(f"0.{fraction or 0}"))
    if sign:
        time -= timedelta(hours=int(sign + zone_hours), minutes=int(sign + zone_minutes))
    return Stamp(time, bool(utc or sign))
