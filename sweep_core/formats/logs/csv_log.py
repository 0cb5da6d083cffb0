"""Flight logs as CSV: Airdata's and Litchi's exports, and any table with plainly named columns."""

import re
from itertools import takewhile
from pathlib import Path

from sweep_core.formats.logs.flight_log import FlightLog, UnstatedAltitude
from sweep_core.formats.tables import Columns, Table, open_table
from sweep_core.formats.times import find_stamp, year_first
from sweep_core.geo.geodesy import is_fix

ALIASES = {
    "lat": "lat latitude osdlatitude gpslatitude",
    "lon": "lon lng long longitude osdlongitude gpslongitude",
    "time": "datetimeutc timeutc utc utctime datetime timestamp unixtime timeunix time",
    "date": "date dateutc utcdate",
    "elapsed": "time elapsed flytime osdflytime videotime timeboot t",
    "amsl": "altamsl amsl altmsl altitudemsl altitudeamsl altitudeabovesealevel absalt absolutealtitude",
    "height": "heightabovetakeoff relalt relativealt relativealtitude height osdheight",
    "altitude": "alt altitude",
    "yaw": "yaw heading compassheading osdyaw",
    "pitch": "pitch osdpitch",
    "roll": "roll osdroll",
    "gimbal yaw": "gimbalyaw gimbalheading camerayaw",
    "gimbal pitch": "gimbalpitch camerapitch",
    "gimbal roll": "gimbalroll cameraroll",
}
UNITS = {
    **dict.fromkeys(("m", "meters", "metres", "s", "sec", "seconds", "deg", "degree", "degrees"), 1.0),
    **dict.fromkeys(("ft", "feet"), 0.3048),
    **dict.fromkeys(("mm", "ms", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "usec"), 1e-6),
    **dict.fromkeys(("rad", "radians"), 57.29577951308232),
}
EARLIEST_UNIX_S = 1e9
SPREADSHEET_DAYS = (40_000, 70_000)
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d:")


def read_csv_log(path: Path) -> FlightLog:
    log = FlightLog(path, "csv")
    altitude = UnstatedAltitude(log.track)
    with open_table(path, _find_columns, "a time, a latitude and a longitude") as table:
        units = {column: _split(table.header[index].lower())[1] for column, index in table.columns.items()}
        clock = _Clock(table, log, units.get("elapsed", 1))
        log.details["columns"] = {column: table.header[index] for column, index in table.columns.items()}
        measures = [column for column in table.columns if column not in ("date", "time", "elapsed")]
        for row in takewhile(lambda _: not table.is_cut_short(), table):
            cells = {c: n * units[c] for c in measures if (n := table.number(row, c)) is not None}
            if (time_s := clock.read(row)) is None:
                continue
            if "lat" in cells and "lon" in cells:
                if abs(cells["lat"]) > 90 or abs(cells["lon"]) > 180:
                    raise table.fault(
                        f"{cells['lat']:g}, {cells['lon']:g} is not a latitude and longitude in degrees"
                    )
                if is_fix(cells["lat"], cells["lon"]):  # Before a fix, an altitude of 0 says nothing.
                    heights = altitude.heights(cells.get("altitude"), cells.get("amsl"), cells.get("height"))
                    log.positions += log.track.add_position(time_s, cells["lat"], cells["lon"], *heights)
            _add_angles(log, time_s, cells)
    return log


def _add_angles(log: FlightLog, time_s: float, cells: dict[str, float]) -> None:
    if "yaw" in cells:
        log.attitudes += 1
        log.track.knows_tilt = "pitch" in cells and "roll" in cells
        log.track.add_attitude(time_s, cells["yaw"], cells.get("pitch", 0), cells.get("roll", 0))
    if "gimbal pitch" in cells:
        turn = cells.get("gimbal yaw", 0), cells["gimbal pitch"], cells.get("gimbal roll", 0)
        log.track.add_gimbal(time_s, *turn, yaw_from_north="gimbal yaw" in cells)


class _Clock:
    """A count of seconds gives the finer time, and a date beside it says when the count began."""

    def __init__(self, table: Table, log: FlightLog, unit_s: float) -> None:
        self._table, self._log, self._unit_s = table, log, unit_s
        self._last_count = 0.0
        self._says_utc = "time" in table.columns and "utc" in table.header[table.columns["time"]].lower()

    def read(self, row: list[str]) -> float | None:
        table, log = self._table, self._log
        written = table.text(row, "time")
        if _TIME_OF_DAY.match(written):
            written = f"{table.text(row, 'date')} {written}".strip()
        stamp = find_stamp(year_first(written))
        apart = table.columns.get("elapsed") not in (None, table.columns.get("time"))
        if stamp:
            log.zoned = stamp.zoned or self._says_utc
        elif ":" in written or "/" in written:
            raise table.fault(f"time {written[:40]!r} has no clear date: write it as 2024-01-31 14:25:01.5")
        count = table.number(row, "elapsed" if apart else "time") if apart or not stamp else None
        if stamp and not apart:
            log.start_unix_s = 0.0
            return stamp.unix_s
        if count is None:
            return None
        if count >= EARLIEST_UNIX_S and (self._unit_s == 1 or count * self._unit_s >= EARLIEST_UNIX_S):
            log.start_unix_s = 0.0
            while count >= 1000 * EARLIEST_UNIX_S:
                count /= 1000
            return count
        time_s = count * self._unit_s
        if SPREADSHEET_DAYS[0] < count < SPREADSHEET_DAYS[1] and 0 < count - self._last_count < 1e-3:
            raise table.fault(f"time {count:g} looks like a spreadsheet's day number: format it as a date")
        self._last_count = count
        if stamp:  # Its seconds are cut short, so the latest start that any row implies is the true one.
            log.start_unix_s = max(log.start_unix_s or 0, stamp.unix_s - time_s)
        return time_s


def _find_columns(header: list[str]) -> Columns | None:
    names = [_split(cell)[0] for cell in header]
    # Of `flyTime` and `flyTime [s]`, the one with a unit holds the plain number.
    order = sorted(range(len(header)), key=lambda index: names[index] == "".join(_words(header[index])))
    columns = {}
    for column, aliases in ALIASES.items():
        if found := [index for alias in aliases.split() for index in order if names[index] == alias]:
            columns[column] = found[0]
    timed = "time" in columns or "elapsed" in columns
    return columns if timed and "lat" in columns and "lon" in columns else None


def _split(heading: str) -> tuple[str, float]:
    """`Height above takeoff (feet)` to its bare name and the size of its unit."""
    words = _words(heading)
    if len(words) > 1 and words[-1] in UNITS:
        return "".join(words[:-1]), UNITS[words[-1]]
    return "".join(words), 1.0


def _words(heading: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", heading)
