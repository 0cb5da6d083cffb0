"""How many bytes the radio may carry now."""

import math

from edge_agent.recent_minimum import RecentMinimum

DEFAULT_BYTES_PER_S = 500
HEARTBEAT_BYTES_PER_S = 21
LEAST_SHARE = 0.15
SILENT_SHARE = 0.4
QUEUE_LIMIT_S = 0.4
"""An answer this much slower than the fastest of late has waited in somebody's buffer."""
FASTEST_WINDOW_S = 60.0
RECOVERY_PER_S = 0.05
OVERDRAFT_BYTES = 145
"""A position may go one packet early, and what follows it waits the longer."""


class Budget:
    """A token bucket whose rate falls when a queue builds up.

    Loss does not lower it: at the edge of range packets vanish however few are sent.
    """

    def __init__(self, bytes_per_s: float) -> None:
        self.bytes_per_s = bytes_per_s
        self.share = 1.0
        self.round_trip_s = 1.0
        self._tokens = 0.0
        self._filled_at_s: float | None = None
        self._cut_at_s = self._sampled_at_s = self._crowded_until_s = -math.inf
        self._fastest = RecentMinimum(FASTEST_WINDOW_S)

    def refill(self, now_s: float, *, silent: bool) -> None:
        share = min(self.share, SILENT_SHARE) if silent else self.share
        rate = (self.bytes_per_s - HEARTBEAT_BYTES_PER_S) * share
        if self._filled_at_s is not None:
            self._tokens = min(rate / 10, self._tokens + rate * (now_s - self._filled_at_s))
        self._filled_at_s = now_s

    def allows(self, *, urgent: bool) -> bool:
        return self._tokens >= (-OVERDRAFT_BYTES if urgent else 0)

    def spend(self, frame_bytes: int) -> None:
        self._tokens -= frame_bytes

    def on_round_trip(self, sent_at_s: float, took_s: float, now_s: float) -> None:
        self.round_trip_s += (took_s - self.round_trip_s) / 4
        if took_s - self._fastest.add(took_s, now_s) > QUEUE_LIMIT_S:
            if sent_at_s > self._cut_at_s:  # Earlier packets say nothing about the last cut's effect.
                self._cut(0.7, now_s)
        elif now_s >= self._crowded_until_s:
            self.share = min(1, self.share + RECOVERY_PER_S * min(2, now_s - self._sampled_at_s))
        self._sampled_at_s = now_s

    def on_radio_status(self, free_percent: int, now_s: float) -> None:
        if free_percent < 80:
            self._crowded_until_s = now_s + 2
        if free_percent < 50 and now_s - self._cut_at_s > 0.5:
            self._cut(0.5 if free_percent < 20 else 0.7, now_s)

    def _cut(self, factor: float, now_s: float) -> None:
        self.share, self._cut_at_s = max(LEAST_SHARE, self.share * factor), now_s
