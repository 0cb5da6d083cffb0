"""The least of a run of delays."""

from collections import deque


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
