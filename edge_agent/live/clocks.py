"""Relates a camera's or an autopilot's clock to this machine's steady one."""

from collections import deque
from collections.abc import Callable
from datetime import datetime, timezone

Clock = Callable[[], float]
"""Steady seconds from any origin. Setting the date does not move it."""

# A date outside these comes from a clock that was never set.
EARLIEST_UTC = datetime(2025, 1, 1, tzinfo=timezone.utc)
LATEST_UTC = datetime(2100, 1, 1, tzinfo=timezone.utc)


class RecentMinimum:
    """The least value of the last few seconds.

    Delay only ever adds to (arrival - sender's stamp), so the least such difference is the best estimate
    of the offset between two clocks. Forgetting old values lets it follow their drift.
    """

    def __init__(self, window_s: float) -> None:
        self._window_s = window_s
        self._rising: deque[tuple[float, float]] = deque()

    def add(self, value: float, now_s: float) -> float:
        """Returns the minimum, this value included."""
        while self._rising and self._rising[-1][1] >= value:
            self._rising.pop()
        self._rising.append((now_s, value))
        while self._rising[0][0] < now_s - self._window_s:
            self._rising.popleft()
        return self._rising[0][1]
