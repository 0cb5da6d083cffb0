"""Samples over time, and their values at any moment between them."""

from array import array
from bisect import bisect_left, bisect_right
from dataclasses import dataclass

import numpy as np

from sweep_core.geo.geodesy import Floats, wrap_deg

MAX_EXTRAPOLATION_S = 1.0
MAX_GAP_S = 10.0
# Eleven hours at 10 Hz. A longer log is thinned, so that memory has a bound.
MAX_ROWS = 400_000
MIN_RATE_SPAN_S = 0.1


@dataclass(frozen=True)
class Reading:
    values: Floats
    rates: Floats
    """Per second."""
    blind_s2: float
    """Times an acceleration, this is how far the truth may have strayed from the straight line."""


class Series:
    """Rows of numbers in time order, packed, and thinned to one every `spacing_s`."""

    def __init__(self, width: int, spacing_s: float = 0.0) -> None:
        self.times, self._rows = array("d"), array("d")
        self._width, self._spacing_s = width, spacing_s

    def add(self, time_s: float, row: tuple[float, ...]) -> None:
        times = self.times
        if not times or time_s > times[-1]:
            if times and time_s - times[-1] < self._spacing_s:
                return
            times.append(time_s)
            self._rows.extend(row)
        else:
            at = bisect_left(times, time_s)
            if times[at] == time_s or (at and time_s - times[at - 1] < self._spacing_s):
                return
            times.insert(at, time_s)
            self._rows[at * self._width : at * self._width] = array("d", row)
        if len(times) > MAX_ROWS:
            self.times, self._rows = times[::2], array("d", self.table()[::2].tobytes())
            self._spacing_s = max(2 * self._spacing_s, 1.8 * float(np.median(np.diff(times))))

    def row(self, index: int) -> Floats:
        return np.array(self._rows[index * self._width : (index + 1) * self._width])

    def latest(self, time_s: float) -> tuple[float, ...] | None:
        """For values that hold until they are replaced. The first also holds before its time."""
        start = max(bisect_right(self.times, time_s) - 1, 0) * self._width
        return tuple(self._rows[start : start + self._width]) or None

    def table(self) -> Floats:
        return np.array(self._rows).reshape(-1, self._width)

    def forget_before(self, time_s: float) -> None:
        count = bisect_left(self.times, time_s)
        del self.times[:count], self._rows[: count * self._width]

    def at(self, time_s: float) -> Reading | None:
        """None where the nearest samples are too far away."""
        times, last = self.times, len(self.times) - 1
        if last < 0:
            return None
        after = bisect_left(times, time_s)
        before = after - 1
        if before < 0 or after > last or times[after] - times[before] > MAX_GAP_S:
            near = min(max(before, 0), min(after, last), key=lambda index: abs(times[index] - time_s))
            beyond_s = time_s - times[near]
            if abs(beyond_s) > MAX_EXTRAPOLATION_S:
                return None
            rates = self._rates(near, near)
            return Reading(self.row(near) + rates * beyond_s, rates, beyond_s**2)
        start, since_s, until_s = self.row(before), time_s - times[before], times[after] - time_s
        values = start + self._change(start, self.row(after)) * since_s / (since_s + until_s)
        return Reading(values, self._rates(before, after), since_s * until_s / 2)

    def _rates(self, before: int, after: int) -> Floats:
        """Over a span long enough that messages which arrived in a burst do not look like a lurch."""
        times = self.times
        for _ in range(50):
            if times[after] - times[before] >= MIN_RATE_SPAN_S:
                start = self.row(before)
                return self._change(start, self.row(after)) / (times[after] - times[before])
            before -= before > 0 and times[before] - times[before - 1] <= MAX_GAP_S
            after += after < len(times) - 1 and times[after + 1] - times[after] <= MAX_GAP_S
        return np.zeros(self._width)

    def _change(self, start: Floats, end: Floats) -> Floats:
        return end - start


class Positions(Series):
    def _change(self, start: Floats, end: Floats) -> Floats:
        change = end - start
        change[1] = wrap_deg(change[1])
        return change


class Attitudes(Series):
    def _change(self, start: Floats, end: Floats) -> Floats:
        return (end if start @ end >= 0 else -end) - start  # q and -q are one rotation
