"""Dates and times as cameras, loggers and file names spell them."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

_WRITTEN = re.compile(
    r"(?<!\d)(\d{4})[-:./](\d\d?)[-:./](\d\d?)[T ]{1,2}(\d\d?):(\d\d?):(\d\d?)(?:[.,:](\d{1,9}))?"
    r"(?:\s?(?P<half>[AaPp])[Mm]\b)?(?:\s?(?P<utc>Z|UTC|GMT))?"
    r"(?: ?(?P<sign>[+-])(?P<hours>[01]\d)(?::?(?P<minutes>[0-5]\d))?(?![\d.,]))?"
)
_IN_NAME = re.compile(
    r"(?<!\d)(20\d\d)[-_]?(\d\d)[-_]?(\d\d)[-T_ ]?(\d\d)[-_.:]?(\d\d)[-_.:]?(\d\d)"
    r"(?:\.?(\d{1,9}))?(?P<utc>Z)?"
)
_YEAR_LAST = re.compile(r"(\d\d?|[a-z]{3,9})([./ -])(\d\d?|[a-z]{3,9}),?\2(\d{4}),?( .*)", re.IGNORECASE)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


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


def year_first(written: str) -> str:
    """Turns round a date whose day and month cannot be mistaken, and leaves any other."""
    if not (match := _YEAR_LAST.fullmatch(written)):
        return written
    first, mark, second, year, clock = match.groups()
    for day, month in ((first, second), (second, first)):
        if month[:3].lower() in _MONTHS:
            return f"{year}-{_MONTHS.index(month[:3].lower()) + 1}-{day}{clock}"
    if not (first + second).isdigit():
        return written
    if mark == "." or int(first) > 12 or int(first) == int(second):
        return f"{year}-{second}-{first}{clock}"
    return f"{year}-{first}-{second}{clock}" if int(second) > 12 else written


def _stamp(match: re.Match[str] | None) -> Stamp | None:
    if match is None:
        return None
    year, month, day, hour, minute, second = map(int, match.groups()[:6])
    more = match.groupdict()
    if half := more.get("half"):
        hour = hour % 12 + 12 * (half in "Pp") if hour <= 12 else hour
    if not 1970 <= year < 2200:
        return None
    try:
        time = datetime(year, month, day, hour, minute, second, tzinfo=timezone.utc)
    except ValueError:
        return None
    time += timedelta(seconds=float(f"0.{match[7] or 0}"))
    if sign := more.get("sign"):
        time -= timedelta(hours=int(sign + more["hours"]), minutes=int(sign + (more["minutes"] or "0")))
    return Stamp(time, bool(more["utc"] or sign))
