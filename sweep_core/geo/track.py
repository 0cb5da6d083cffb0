"""An aircraft's positions and attitudes over time, and the camera's pose at any moment between them."""

import math
import threading
from bisect import bisect_left
from functools import lru_cache
from typing import Annotated

from pydantic import ConfigDict, Field

from sweep_core.geo.attitude import angles, quaternion, quaternion_rotation, rotation
from sweep_core.geo.geodesy import Floats, is_fix, metres_per_degree, wrap_deg
from sweep_core.geo.series import Attitudes, Positions, Reading, Series
from sweep_core.records.base import Record
from sweep_core.records.pose import Pose

MAX_TIME_S = 1e10
MAX_HEIGHT_M = 1e5
# How hard an aircraft may manoeuvre between samples, unseen.
ACCELERATION_SIGMA_M_S2 = 1.5
SWING_SIGMA_DEG_S2 = 10.0
MAX_SWING_SIGMA_DEG = 15.0
# A camera whose angle nobody recorded is taken to look down, give or take this much.
UNKNOWN_TILT_SIGMA_DEG = 38.0
UNKNOWN_YAW_SIGMA_DEG = 104.0

Angle = Annotated[float, Field(ge=-360, le=360)]


class Mount(Record):
    """How the camera sits on the aircraft. By default: fixed, looking down, the image's top to the nose."""

    model_config = ConfigDict(extra="forbid")

    yaw_deg: Angle = 0
    pitch_deg: Angle = -90
    roll_deg: Angle = 0
    lean_deg: Angle = 0
    """Right side down, about the level line that `yaw_deg` gives: it tips a downward camera to the left."""
    stabilised: bool = False
    """A gimbal keeps these angles to the horizon and the nose, however the aircraft leans."""
    sigma_deg: float = Field(1.5, ge=0)
    yaw_correction_deg: Angle = 0
    """Added to every heading, recorded gimbal angles included: for a compass that was out."""
    delay_s: float = 0
    """A frame's time stamp minus the log's time at its exposure."""
    delay_sigma_s: float = Field(0.15, ge=0)

    @property
    def axes(self) -> Floats:
        """From the camera to the aircraft."""
        return _mount_axes(self.yaw_deg, self.lean_deg, self.pitch_deg, self.roll_deg)


@lru_cache(maxsize=16)
def _mount_axes(yaw_deg: float, lean_deg: float, pitch_deg: float, roll_deg: float) -> Floats:
    return rotation(yaw_deg, 0, lean_deg) @ rotation(0, pitch_deg, roll_deg)


class Track:
    """Times are seconds on any one clock. One thread may add while others ask."""

    def __init__(self, keep_s: float | None = None) -> None:
        self.positions = Positions(4, spacing_s=0.04)
        self.attitudes = Attitudes(4, spacing_s=0.015)
        self._gimbal = {True: Attitudes(4, spacing_s=0.015), False: Attitudes(4, spacing_s=0.015)}
        self._takeoffs = Series(2)
        self._accuracies = Series(1)
        self.horizontal_sigma_m = 1.5
        """Where the receiver gave no accuracy."""
        self.alt_sigma_m = 5.0
        self.knows_tilt = True
        """False where the attitudes hold a heading only."""
        self.always_stabilised = False
        self._keep_s = keep_s
        self._lock = threading.Lock()

    @property
    def newest_s(self) -> float | None:
        with self._lock:
            return self.positions.times[-1] if self.positions.times else None

    @property
    def has_gimbal(self) -> bool:
        return any(series.times for series in self._gimbal.values())

    def takeoff_at(self, time_s: float) -> tuple[float, float] | None:
        """One log may hold several flights, each from its own place."""
        with self._lock:
            place = self._takeoffs.latest(time_s)
        return (place[0], place[1]) if place else None

    def add_takeoff(self, time_s: float, lat: float, lon: float) -> None:
        if is_fix(lat, lon) and abs(time_s) < MAX_TIME_S and (lat, lon) != self.takeoff_at(time_s):
            with self._lock:
                self._takeoffs.add(time_s, (lat, lon))

    def add_accuracy(self, time_s: float, horizontal_sigma_m: float) -> None:
        """It holds until the next: a receiver may have RTK for only a part of a flight."""
        with self._lock:
            if abs(time_s) < MAX_TIME_S and self._accuracies.latest(time_s) != (horizontal_sigma_m,):
                self._accuracies.add(time_s, (horizontal_sigma_m,))

    def add_position(
        self,
        time_s: float,
        lat: float,
        lon: float,
        alt_amsl_m: float | None,
        height_above_takeoff_m: float | None,
    ) -> bool:
        """False, and nothing is kept, for what is not a fix."""
        if not (is_fix(lat, lon) and abs(time_s) < MAX_TIME_S):
            return False
        if alt_amsl_m is None or abs(alt_amsl_m) > MAX_HEIGHT_M:
            alt_amsl_m = math.nan
        if height_above_takeoff_m is None or abs(height_above_takeoff_m) > MAX_HEIGHT_M:
            height_above_takeoff_m = math.nan
        self._add(self.positions, time_s, (lat, lon, alt_amsl_m, height_above_takeoff_m))
        return True

    def add_attitude(self, time_s: float, yaw_deg: float, pitch_deg: float, roll_deg: float) -> None:
        if math.isfinite(yaw_deg + pitch_deg + roll_deg):
            self._add(self.attitudes, time_s, quaternion(yaw_deg, pitch_deg, roll_deg))

    def add_gimbal(
        self, time_s: float, yaw_deg: float, pitch_deg: float, roll_deg: float, yaw_from_north: bool
    ) -> None:
        """Pitch and roll are to the horizon. Yaw is from north, or else from the aircraft's nose."""
        if math.isfinite(yaw_deg + pitch_deg + roll_deg):
            self._add(self._gimbal[yaw_from_north], time_s, quaternion(yaw_deg, pitch_deg, roll_deg))

    def pose_at(self, time_s: float, mount: Mount | None = None, clock_sigma_s: float = 0) -> Pose | str:
        """The camera's pose for a frame stamped `time_s`, or the reason why there is none.

        A gimbal's own reports come before the mount's angles. With neither, the sigmas say that the
        camera could have pointed anywhere.
        """
        settings = mount or _DEFAULT_MOUNT
        time_s -= settings.delay_s
        with self._lock:
            position, body = self.positions.at(time_s), self.attitudes.at(time_s)
            from_north, from_nose = self._gimbal[True].at(time_s), self._gimbal[False].at(time_s)
            (fix_sigma_m,) = self._accuracies.latest(time_s) or (self.horizontal_sigma_m,)
            if position is None:
                return self._why_no_position(time_s)
        timing_s = math.hypot(settings.delay_sigma_s, clock_sigma_s)
        stabilised = settings.stabilised or self.always_stabilised
        heading_deg = angles(quaternion_rotation(body.values))[0] if body else 0.0
        fixed = settings.axes
        yaw_sigma_deg, tilt_sigma_deg = 3.0, math.hypot(1, settings.sigma_deg)
        if from_north and not (from_nose and from_nose.blind_s2 < from_north.blind_s2):
            turn, swing_deg = quaternion_rotation(from_north.values), _swing_deg(from_north, timing_s)
        elif from_nose:
            turn = rotation(heading_deg, 0, 0) @ quaternion_rotation(from_nose.values)
            swing_deg = _swing_deg(from_nose, timing_s)
            yaw_sigma_deg = math.hypot(3, _swing_deg(body, timing_s)) if body else UNKNOWN_YAW_SIGMA_DEG
        elif mount is None or self.has_gimbal:
            turn, swing_deg, tilt_sigma_deg = rotation(heading_deg, -90, 0), 0.0, UNKNOWN_TILT_SIGMA_DEG
        elif body and self.knows_tilt and not stabilised:
            turn, swing_deg = quaternion_rotation(body.values) @ fixed, _swing_deg(body, timing_s)
        else:
            turn, swing_deg = rotation(heading_deg, 0, 0) @ fixed, 0.0
            yaw_sigma_deg = math.hypot(3, _swing_deg(body, timing_s)) if body else UNKNOWN_YAW_SIGMA_DEG
            tilt_sigma_deg = tilt_sigma_deg if stabilised else MAX_SWING_SIGMA_DEG

        yaw_deg, pitch_deg, roll_deg = angles(turn)
        lat, lon, alt_m, height_m = position.values.tolist()
        east_m, north_m = metres_per_degree(lat)
        speed_m_s = math.hypot(position.rates[0] * north_m, position.rates[1] * east_m)
        # The timing error lies along the track only, so half its variance goes to each axis.
        drift_m = math.hypot(speed_m_s * timing_s / math.sqrt(2), ACCELERATION_SIGMA_M_S2 * position.blind_s2)
        return Pose(
            lat=min(max(lat, -90), 90),
            lon=float(wrap_deg(lon)),
            alt_amsl_m=None if math.isnan(alt_m) else alt_m,
            height_above_takeoff_m=None if math.isnan(height_m) else height_m,
            yaw_deg=float(wrap_deg(yaw_deg + settings.yaw_correction_deg)),
            pitch_deg=pitch_deg,
            roll_deg=roll_deg,
            horizontal_sigma_m=math.hypot(fix_sigma_m, drift_m),
            yaw_sigma_deg=math.hypot(yaw_sigma_deg, swing_deg),
            tilt_sigma_deg=math.hypot(tilt_sigma_deg, swing_deg),
            alt_sigma_m=self.alt_sigma_m,
            takeoff=self.takeoff_at(time_s),
        )

    def _add(self, series: Series, time_s: float, row: tuple[float, ...]) -> None:
        if not abs(time_s) < MAX_TIME_S:
            return
        with self._lock:
            series.add(time_s, row)
            if self._keep_s is not None and series.times[0] < time_s - 1.5 * self._keep_s:
                series.forget_before(time_s - self._keep_s)

    def _why_no_position(self, time_s: float) -> str:
        times = self.positions.times
        if not times:
            return "the telemetry has no position fix"
        if time_s < times[0]:
            return f"the frame is {times[0] - time_s:.0f} s before the telemetry's first position"
        age_s = time_s - times[bisect_left(times, time_s) - 1]
        return f"the telemetry is stale: its last position is {age_s:.0f} s older than the frame"


_DEFAULT_MOUNT = Mount()


def _swing_deg(attitude: Reading, timing_sigma_s: float) -> float:
    """The sigma about each axis that comes of not knowing the moment, or what happened between samples."""
    rate_deg_s = math.degrees(2 * math.hypot(*attitude.rates))
    unseen_deg = min(SWING_SIGMA_DEG_S2 * attitude.blind_s2, MAX_SWING_SIGMA_DEG)
    return math.hypot(rate_deg_s * timing_sigma_s / math.sqrt(2), unseen_deg)
