"""What every kind of log is read into, and the rules that several kinds share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from sweep_core.formats.times import Stamp
from sweep_core.geo.attitude import angles, quaternion_rotation
from sweep_core.geo.track import Track

FIX_3D = 3
YAW_LOCK, YAW_IN_VEHICLE_FRAME, YAW_IN_EARTH_FRAME = 16, 32, 64
LATEST_UNIX_S = 7e9
ON_THE_GROUND_M = 3.0
UNSTATED_ALT_SIGMA_M = 20.0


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
    lenses: list[tuple[float, float, float]] = field(default_factory=list)
    """Each change of lens: its time, the focal length in 35 mm terms, and the digital zoom."""
    details: dict[str, Any] = field(default_factory=dict)
    """What else was understood, for `inspect`."""

    @property
    def span_s(self) -> tuple[float, float]:
        """The times of the first and last positions, on the track's clock."""
        times = self.track.positions.times
        return times[0], times[-1]

    def stamp_at(self, time_s: float) -> Stamp | None:
        if self.start_unix_s is None or not 0 <= self.start_unix_s + time_s < LATEST_UNIX_S:
            return None
        return Stamp(datetime.fromtimestamp(self.start_unix_s + time_s, timezone.utc), self.zoned)


def add_gimbal_status(track: Track, time_s: float, wxyz: Sequence[float], flags: int) -> None:
    """MAVLink's GIMBAL_DEVICE_ATTITUDE_STATUS, which PX4 also logs."""
    if 0.5 < math.hypot(*wxyz) < 2:
        from_north = flags & YAW_IN_EARTH_FRAME or (flags & YAW_LOCK and not flags & YAW_IN_VEHICLE_FRAME)
        track.add_gimbal(time_s, *angles(quaternion_rotation(wxyz)), bool(from_north))


class UnstatedAltitude:
    """A bare `altitude` counts from take-off if it starts at nought, and else roughly from sea level."""

    def __init__(self, track: Track) -> None:
        self._track = track
        self._from_takeoff: bool | None = None

    def heights(
        self, altitude_m: float | None, alt_amsl_m: float | None, above_takeoff_m: float | None
    ) -> tuple[float | None, float | None]:
        """Above sea level and above take-off; the stated ones come first."""
        if altitude_m is None:
            return alt_amsl_m, above_takeoff_m
        if self._from_takeoff is None:
            self._from_takeoff = abs(altitude_m) < ON_THE_GROUND_M and above_takeoff_m is None
        if self._from_takeoff:
            return alt_amsl_m, altitude_m if above_takeoff_m is None else above_takeoff_m
        if alt_amsl_m is None:
            alt_amsl_m, self._track.alt_sigma_m = altitude_m, UNSTATED_ALT_SIGMA_M
        return alt_amsl_m, above_takeoff_m
