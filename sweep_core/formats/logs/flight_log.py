"""What every kind of log is read into."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sweep_core.geo.track import Track


@dataclass
class FlightLog:
    path: Path
    format: str
    track: Track = field(default_factory=Track)
    positions: int = 0
    """How many the file holds; the track may keep fewer."""
    attitudes: int = 0
    start_unix_s: float | None = None
    """Add this to the track's times to get UTC. None where the log never learnt the time."""
    zoned: bool = True
    """False where that gives a local time of unknown zone."""
    details: dict[str, Any] = field(default_factory=dict)
    """What else was understood, for `inspect`."""
