"""Checks a photo's yaw and height against the photos that overlap it.

Two photos laid on the ground by their tags should agree. How far one must be turned to fit the other
is the difference of their yaw errors; and where the fit puts the second camera, against where its GPS
does, tells which of the two is wrong.
"""

import cmath
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_agent.sources.matching import Ties
from sweep_core.geo.attitude import rotation
from sweep_core.geo.geodesy import Floats, from_local, to_local, wrap_deg
from sweep_core.records.pose import Pose

# Three sigmas of two compasses, and room for ground that is not level.
MAX_AGREEING_DEG = 15.0
MIN_DESCENT = 0.25
MIN_TIES = 10
MIN_BASELINE_M = 4.0
MIN_BASELINE_PER_HEIGHT = 0.05
SURE_BASELINE_PER_HEIGHT = 0.15
CORRECTED_YAW_SIGMA_DEG = 5.0
# Treetops make the ground look nearer than it is, so it takes more to believe that it is.
BELIEVABLE_HEIGHT_RATIOS = (0.45, 1.4)
RELIEF_PER_MEASURED_HEIGHT = 0.18
MAX_MEASURED_HEIGHT_M = 1000.0
MAX_COMPARISONS = 3


@dataclass(frozen=True)
class Comparison:
    """Ground vectors are north + i east, so that their angles are bearings."""

    turn_deg: float
    """Added to this photo's yaw, it fits the other."""
    seen_baseline: complex
    """From this camera to the other as the pictures have it, in units of this camera's height."""
    baseline_m: complex
    tolerance_deg: float
    """For the bearing of the baseline; infinite where the cameras are too close together to have one."""

    @property
    def own_error_deg(self) -> float:
        """Added to this photo's yaw, it fits the GPS."""
        return float(wrap_deg(math.degrees(cmath.phase(self.baseline_m) - cmath.phase(self.seen_baseline))))

    @property
    def own_is_off(self) -> bool:
        return abs(self.own_error_deg) > self.tolerance_deg

    @property
    def other_is_off(self) -> bool:
        return abs(float(wrap_deg(self.own_error_deg - self.turn_deg))) > self.tolerance_deg

    @property
    def clears_own(self) -> bool:
        if abs(self.turn_deg) <= MAX_AGREEING_DEG:
            return not self.own_is_off
        return self.other_is_off and not self.own_is_off


def compare(pose: Pose, other: Pose, ties: Ties) -> Comparison | None:
    here, there = _on_unit_ground(pose, ties.first), _on_unit_ground(other, ties.second)
    usable = np.isfinite(here) & np.isfinite(there)
    if usable.sum() < MIN_TIES:
        return None
    here, there = here[usable], there[usable]
    spread_here, spread_there = here - here.mean(), there - there.mean()
    fit = complex(np.vdot(spread_there, spread_here) / np.vdot(spread_there, spread_there))
    misfit = np.linalg.norm(spread_here - fit * spread_there) / np.linalg.norm(spread_here)
    if not misfit < 0.25:
        return None  # The ground is too far from level for a turn to be measured.
    seen = complex(here.mean() - fit * there.mean())
    east, north = to_local(other.lat, other.lon, pose.lat, pose.lon)
    baseline_m = complex(north, east)
    tolerance_deg = math.inf
    if abs(baseline_m) >= MIN_BASELINE_M and abs(seen) >= MIN_BASELINE_PER_HEIGHT:
        blur = math.hypot(
            pose.horizontal_sigma_m / abs(baseline_m), math.radians(pose.tilt_sigma_deg) / abs(seen)
        )
        tolerance_deg = math.hypot(MAX_AGREEING_DEG, 3 * math.degrees(math.hypot(blur, misfit)))
    return Comparison(-math.degrees(cmath.phase(fit)), seen, baseline_m, tolerance_deg)


def checked(pose: Pose, comparisons: Iterable[Comparison]) -> tuple[Pose, tuple[str, ...]]:
    """The pose to use, and notes on what changed. It takes only as many comparisons as it needs."""
    doubts: list[Comparison] = []
    for comparison in comparisons:
        if comparison.clears_own and (not doubts or math.isfinite(comparison.tolerance_deg)):
            return _with_measured_height(pose, comparison)
        doubts.append(comparison)
        if len(doubts) == MAX_COMPARISONS:
            break
    if not doubts:
        return pose, ()
    convicting = [doubt for doubt in doubts if doubt.own_is_off]
    if sound := [d for d in convicting if not d.other_is_off and abs(d.turn_deg) > MAX_AGREEING_DEG]:
        return _turned(
            pose, sound, *_mean_angle([doubt.turn_deg for doubt in sound]), CORRECTED_YAW_SIGMA_DEG
        )
    # With no sound neighbour, the compass may be wrong for them all, and then only the GPS can say how
    # far. One baseline is not enough, since a stray fix bends it just the same.
    if len(convicting) > 1:
        turn_deg, scatter_deg = _mean_angle([doubt.own_error_deg for doubt in convicting])
        if scatter_deg < MAX_AGREEING_DEG / 2:
            return _turned(
                pose, convicting, turn_deg, scatter_deg, min(d.tolerance_deg for d in convicting) / 3
            )
    doubt_deg = max(max(abs(d.turn_deg), abs(d.own_error_deg) if d.own_is_off else 0) for d in doubts)
    widened = {
        "yaw_sigma_deg": math.hypot(pose.yaw_sigma_deg, doubt_deg / 1.5),
        "horizontal_sigma_m": math.hypot(
            pose.horizontal_sigma_m, np.abs(_gaps_m(pose, convicting, 0)).max() / 2
        ),
    }
    note = f"it disagrees with the photos that overlap it by {doubt_deg:.0f} degrees, so its radius is wider"
    return pose.model_copy(update=widened), (note,)


def _turned(
    pose: Pose, witnesses: list[Comparison], turn_deg: float, scatter_deg: float, sigma_deg: float
) -> tuple[Pose, tuple[str, ...]]:
    """A photo taken in the middle of a turn is out of place too, and moves where its neighbours agree."""
    gaps_m = _gaps_m(pose, witnesses, turn_deg)
    shift_m = complex(gaps_m.mean()) if len(gaps_m) > 1 and gaps_m.std() < abs(gaps_m.mean()) / 4 else 0j
    lat, lon = from_local(shift_m.imag, shift_m.real, pose.lat, pose.lon)
    changes = {
        "lat": float(lat),
        "lon": float(lon),
        "yaw_deg": float(wrap_deg(pose.yaw_deg + turn_deg)),
        "yaw_sigma_deg": math.hypot(sigma_deg, scatter_deg),
        "horizontal_sigma_m": math.hypot(pose.horizontal_sigma_m, np.abs(gaps_m).mean() / 2),
    }
    note = f"its yaw disagrees with the photos that overlap it, and was turned by {turn_deg:.0f} degrees"
    return pose.model_copy(update=changes), (note + (f" and moved {abs(shift_m):.0f} m" if shift_m else ""),)


def _gaps_m(pose: Pose, witnesses: list[Comparison], turn_deg: float) -> NDArray[np.complex128]:
    """How far this camera would have to move to fit each neighbour."""
    reach_m = cmath.rect(pose.height_agl_m or pose.height_above_takeoff_m or 0, math.radians(turn_deg))
    return np.array([w.baseline_m - reach_m * w.seen_baseline for w in witnesses if reach_m] or [0j])


def _mean_angle(angles_deg: list[float]) -> tuple[float, float]:
    """The mean, and the scatter about it."""
    mean_deg = math.degrees(cmath.phase(np.exp(1j * np.radians(angles_deg)).mean()))
    return mean_deg, math.sqrt(np.mean(wrap_deg(np.subtract(angles_deg, mean_deg)) ** 2))


def _with_measured_height(pose: Pose, comparison: Comparison) -> tuple[Pose, tuple[str, ...]]:
    """Over a valley or a hill, the height above take-off is not the height above the ground."""
    seen = abs(comparison.seen_baseline)
    if (
        pose.height_agl_m
        or seen < SURE_BASELINE_PER_HEIGHT
        or comparison.tolerance_deg > 2.5 * MAX_AGREEING_DEG
    ):
        return pose, ()
    height_m, tagged_m = abs(comparison.baseline_m) / seen, pose.height_above_takeoff_m or 0
    low, high = BELIEVABLE_HEIGHT_RATIOS
    if low * tagged_m <= height_m <= high * tagged_m or height_m > MAX_MEASURED_HEIGHT_M:
        return pose, ()
    changes = {"height_agl_m": height_m, "relief_sigma_m": RELIEF_PER_MEASURED_HEIGHT * height_m}
    return pose.model_copy(update=changes), (f"overlapping photos put the ground {height_m:.0f} m below it",)


def _on_unit_ground(pose: Pose, directions: Floats) -> NDArray[np.complex128]:
    ahead = np.column_stack([np.ones(len(directions)), directions])
    north, east, down = rotation(pose.yaw_deg, pose.pitch_deg, pose.roll_deg) @ ahead.T
    steep = down > MIN_DESCENT * np.linalg.norm(ahead, axis=1)
    ground: NDArray[np.complex128] = (north + 1j * east) * np.where(steep, 1 / np.maximum(down, 1e-9), np.nan)
    return ground
