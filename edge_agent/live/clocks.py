"""This machine's steady clock, and the dates that can be believed."""

from collections.abc import Callable
from datetime import datetime, timezone

Clock = Callable[[], float]
"""Steady seconds from any origin. Setting the date does not move it."""

# A date outside these comes from a clock that was never set.
EARLIEST_UTC = datetime(2025, 1, 1, tzinfo=timezone.utc)
LATEST_UTC = datetime(2100, 1, 1, tzinfo=timezone.utc)
