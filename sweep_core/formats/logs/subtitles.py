"""The telemetry in a DJI or Autel video's subtitles. The track's clock is the video's."""

import math
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path

from sweep_core.formats.logs.flight_log import UNSTATED_ALT_SIGMA_M, FlightLog, UnstatedAltitude
from sweep_core.formats.times import find_stamp
from sweep_core.geo.geodesy import is_fix

Cue = tuple[float | None, str]
"""Its second in the video, where the file says, and its text."""

MAX_CUE_CHARACTERS = 4096
REPEAT_S = 1.0
METRES_PER_DEGREE = 111_000
_NAMES = {"latitude", "longitude", "longtitude", "altitude", "abs_alt", "rel_alt", "h", "barometer", "hb"}
_NAMES |= {"gb_yaw", "gb_pitch", "gb_roll", "focal_len", "dzoom_ratio"}
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_NUMBER = r"([+-]?\d{1,9}(?:\.\d{1,15})?)(?!\d|,\d+[\]m])"
_TIMECODE = re.compile(r"(\d{1,4}):(\d\d):(\d\d)[,.](\d{1,3})\s*-->")
_NAMED = re.compile(rf"\b([a-z_]{{1,16}})(?: ?: ?|(?<=\bh) ){_NUMBER}")
_BRACKETED = re.compile(
    rf"\b(gps|rtk|home|g\.pry|f\.pry) ?\(\s*{_NUMBER}°?,\s*{_NUMBER}°?(?:,\s*{_NUMBER}(m)?)?"
)
_LETTERED = re.compile(rf"\b(gps|home) ?\(([ew]): ?-?([\d.]+), ?([ns]): ?-?([\d.]+)(?:, ?{_NUMBER}m)?")
_GROUPED = re.compile(rf"\b(drone|gimbal) ?: ?yaw ?: ?{_NUMBER},? pitch ?: ?{_NUMBER},? roll ?: ?{_NUMBER}")


def read_subtitles(path: Path) -> FlightLog:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return read_cues(path, _cues(iter(partial(file.readline, MAX_CUE_CHARACTERS), "")))


def read_cues(path: Path, cues: Iterable[Cue]) -> FlightLog:
    reader = _Reader(FlightLog(path, "subtitles", zoned=False, details={"records": 0}))
    for time_s, text in cues:
        reader.read(time_s, text[:MAX_CUE_CHARACTERS])
    return reader.finished()


def _cues(lines: Iterable[str]) -> Iterator[Cue]:
    """A cue starts at a line that holds only its number, or at a second timecode."""
    time_s, text = None, ""
    for line in lines:
        line = line.strip()
        timecode = _TIMECODE.match(line) if "-->" in line else None
        if timecode or line.isdigit():
            if text or time_s is not None:
                yield time_s, text
            time_s, text = None, ""
            if timecode:
                hours, minutes, seconds, fraction = timecode.groups()
                time_s = 3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}")
        elif line and len(text) < MAX_CUE_CHARACTERS:
            text += line + "\n"
    if text or time_s is not None:
        yield time_s, text


def _fields(text: str) -> tuple[dict[str, str], dict[str, list[str]]]:
    """The numbers that have a name, and the bracketed groups of them."""
    text = text.lower().replace("\xa0", " ")
    if "(e:" in text or "(w:" in text:
        text = _LETTERED.sub(_as_dji, text)
    named, groups = _places(text.encode(errors="replace").translate(_DIGITS_TO_ZERO).decode())
    return (
        {name: text[place] for name, place in named.items()},
        {name: [text[place] for place in places] for name, places in groups.items()},
    )


@lru_cache(maxsize=1024)
def _places(shape: str) -> tuple[dict[str, slice], dict[str, list[slice]]]:
    """A file's cues differ in little but their digits, so the search is made once for each shape."""
    named = {match[1]: slice(*match.span(2)) for match in _NAMED.finditer(shape) if match[1] in _NAMES}
    groups = {
        match[1]: [slice(*match.span(group)) for group in range(2, pattern.groups + 1)]
        for pattern in (_BRACKETED, _GROUPED)
        for match in pattern.finditer(shape)
    }
    return named, groups


class _Reader:
    def __init__(self, log: FlightLog) -> None:
        self._log = log
        self._altitude = UnstatedAltitude(log.track)
        self._step_deg = 1.0
        self._kept: tuple[float, object] = (-math.inf, None)
        self._held: tuple[float, float, float, float | None, float | None] | None = None
        # DJI's sea level is a barometer's, and its cameras all hang on gimbals.
        log.track.alt_sigma_m, log.track.always_stabilised = UNSTATED_ALT_SIGMA_M, True

    def read(self, time_s: float | None, text: str) -> None:
        log = self._log
        log.details["records"] += 1
        if (time_s is None or log.start_unix_s is None) and (stamp := find_stamp(text)):
            if log.start_unix_s is None:
                log.start_unix_s = stamp.unix_s - (time_s or 0)
            time_s = stamp.unix_s - log.start_unix_s if time_s is None else time_s
        if time_s is None:
            return
        named, groups = _fields(text)
        self._position(time_s, named, groups)
        self._angles(time_s, named, groups)
        self._lens(time_s, named)

    def finished(self) -> FlightLog:
        if self._held:
            self._log.track.add_position(*self._held)
        # Four decimals are steps of 11 m, and the truth is anywhere within a step.
        rounding_m = METRES_PER_DEGREE * self._step_deg / math.sqrt(12)
        self._log.track.horizontal_sigma_m = math.hypot(1.5, min(rounding_m, 3.3))
        return self._log

    def _position(self, time_s: float, named: dict[str, str], groups: dict[str, list[str]]) -> None:
        written = named.get("latitude"), named.get("longitude") or named.get("longtitude")
        lat_first = False
        if fix := groups.get("rtk") or groups.get("gps"):
            # Only the Matrice 300, which puts a unit on the third number, writes the latitude first.
            lat_first = abs(float(fix[1])) > 90 or (bool(fix[3]) and abs(float(fix[0])) <= 90)
            written = (fix[0], fix[1]) if lat_first else (fix[1], fix[0])
        if (
            written[0] is None
            or written[1] is None
            or not is_fix(lat := float(written[0]), lon := float(written[1]))
        ):
            return
        step_deg = 10.0 ** -len(written[0].partition(".")[2])
        # Some firmware of this spelling writes radians. As degrees, all such places are far out at sea.
        if "longtitude" in named and abs(lat) <= math.pi / 2 and abs(lon) <= math.pi:
            lat, lon, step_deg = map(math.degrees, (lat, lon, step_deg))
        if home := groups.get("home"):
            takeoff = float(home[not lat_first]), float(home[lat_first])
            if math.dist(takeoff, (lat, lon)) < 1:
                self._log.track.add_takeoff(time_s, *takeoff)
        self._log.positions += 1
        self._step_deg = min(self._step_deg, step_deg)
        height_m = _first(named, "rel_alt", "h", "barometer", "hb")
        heights = self._altitude.heights(_first(named, "altitude"), _first(named, "abs_alt"), height_m)
        self._held = (time_s, lat, lon, *heights)
        # Each frame repeats the last fix until the next. Only its first frame says when it was true.
        if written != self._kept[1] or time_s - self._kept[0] >= REPEAT_S:
            self._log.track.add_position(*self._held)
            self._kept = time_s, written

    def _angles(self, time_s: float, named: dict[str, str], groups: dict[str, list[str]]) -> None:
        if body := groups.get("drone") or _yaw_first(groups.get("f.pry")):
            self._log.attitudes += 1
            self._log.track.add_attitude(time_s, *map(float, body))
        gimbal = groups.get("gimbal") or _yaw_first(groups.get("g.pry"))
        if "gb_yaw" in named and "gb_pitch" in named:
            gimbal = [named["gb_yaw"], named["gb_pitch"], named.get("gb_roll", "0")]
        if gimbal:
            yaw_deg, pitch_deg, roll_deg = map(float, gimbal)
            self._log.track.add_gimbal(time_s, yaw_deg, pitch_deg, roll_deg, yaw_from_north=True)

    def _lens(self, time_s: float, named: dict[str, str]) -> None:
        """Whole numbers are tenths of a millimetre and ten-thousandths of a ratio."""
        focal_mm, zoom = _first(named, "focal_len") or 0, _first(named, "dzoom_ratio") or 1
        if "." not in named.get("focal_len", ".") and focal_mm >= 100:
            focal_mm /= 10
        lens = focal_mm, max(zoom / 10_000 if zoom >= 1000 else zoom, 1)
        if 4 <= focal_mm <= 10_000 and (not self._log.lenses or self._log.lenses[-1][1:] != lens):
            self._log.lenses.append((time_s, *lens))


def _first(named: dict[str, str], *names: str) -> float | None:
    for name in names:
        if name in named:
            return float(named[name])
    return None


def _yaw_first(pitch_roll_yaw: list[str] | None) -> list[str] | None:
    return [pitch_roll_yaw[2], *pitch_roll_yaw[:2]] if pitch_roll_yaw and pitch_roll_yaw[2] else None


def _as_dji(autel: re.Match[str]) -> str:
    """Autel's `GPS(W: 97.1, N: 32.5, 174.2m)`, whose height is above sea level."""
    name, east_or_west, lon, north_or_south, lat, alt_m = autel.groups()
    lon, lat = "-" * (east_or_west == "w") + lon, "-" * (north_or_south == "s") + lat
    return f"{name}({lon},{lat})" + (f" abs_alt: {alt_m} " if alt_m and name == "gps" else " ")
