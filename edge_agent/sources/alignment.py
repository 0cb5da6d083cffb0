"""Finds how a camera's clock and mount relate to a log, from how its pictures move."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge_agent.sources.matching import Ties
from sweep_core.formats.logs.flight_log import FlightLog
from sweep_core.geo.attitude import rotation
from sweep_core.geo.casting import ASSUMED_HEIGHT_M
from sweep_core.geo.geodesy import Floats, distance_m, to_local, wrap_deg
from sweep_core.geo.track import UNKNOWN_TILT_SIGMA_DEG, Mount, Track
from sweep_core.records.pose import Pose

MAX_PAIRS = 16
MIN_PAIRS = 3
TIES_PER_PAIR = 6
NEAR_SEARCH_S = 10.0
MAX_SEARCHED_LOG_S = 4 * 3600
# Misfits are distances between the two ends of a tie, on the ground, as a share of the height.
GOOD_MISFIT = 0.05
MAX_MISFIT = 0.4
MIN_GAIN = 0.6
MIN_TWIST_DEG = 7
MAX_AMBIGUITY_S = 3.0
MIN_OFFSET_SIGMA_S = 0.1
MAX_FIX_MISFIT_M = 8.0
ZONES_H = (*range(-11, 15), -9.5, -3.5, -2.5, 3.5, 4.5, 5.5, 5.75, 6.5, 9.5, 10.5, 12.75, 13.75)
# How far a civil clock strays from the sun, summer time included.
MAX_ZONE_LEAD_H = 3.2


@dataclass(frozen=True)
class Pair:
    first_s: float
    second_s: float
    ties: Ties


@dataclass(frozen=True)
class Alignment:
    log: FlightLog
    mount: Mount | None
    offset_s: float
    """Added to the camera's time, it gives the track's."""
    offset_sigma_s: float = 0
    nudge_s: float = 0
    """The part of the offset by which the pictures corrected a good guess, if under a second."""
    twist_deg: float = 0
    """A turn about the lens's axis that the mount does not mention."""
    misfit_deg: float = 0
    zone_guessed: bool = False
    """Then pictures that do not fit are more likely another flight's."""
    notes: tuple[str, ...] = ()

    def logged(self, camera_s: float) -> tuple[Track, float]:
        """A steady delay is the calibration's to find, so it is left in."""
        return self.log.track, camera_s + self.offset_s - self.nudge_s

    def pose_at(self, camera_s: float) -> Pose | str:
        pose = self.log.track.pose_at(camera_s + self.offset_s, self.mount, self.offset_sigma_s)
        if isinstance(pose, str) or not (self.twist_deg or self.misfit_deg):
            return pose
        tilt_sigma_deg = math.hypot(pose.tilt_sigma_deg, self.misfit_deg)
        roll_deg = float(wrap_deg(pose.roll_deg + self.twist_deg))
        return pose.model_copy(update={"roll_deg": roll_deg, "tilt_sigma_deg": tilt_sigma_deg})


def zone_shift_s(logs: Sequence[FlightLog], unix_s: Sequence[float], zoned: bool) -> float | None:
    """The time zone that puts most of these times inside a log: none if that will do. None if in doubt.

    Only zones that the flight's longitude could have are tried, or another flight of that day would fit.
    """
    shifts_h = np.array(sorted({0, *ZONES_H, *(-zone for zone in ZONES_H)}))
    times, inside = np.sort(unix_s), np.zeros(len(shifts_h))
    for log in logs:
        if log.start_unix_s is not None:
            first, last = np.add(log.span_s, log.start_unix_s)
            shifts_s, solar_h = 3600 * shifts_h, log.track.positions.row(0)[1] / 15
            counts = np.searchsorted(times, last + 1 - shifts_s) - np.searchsorted(
                times, first - 1 - shifts_s
            )
            # The local clock, whose zone is unknown, is the camera's or the log's.
            signs = [sign for sign, known in ((-1, zoned), (1, log.zoned)) if not known]
            possible = shifts_h == 0
            for sign in signs:
                possible |= np.isin(sign * shifts_h, ZONES_H) & (
                    np.abs(wrap_deg(15 * (sign * shifts_h - solar_h))) <= 15 * MAX_ZONE_LEAD_H
                )
            inside += counts * possible
    best = shifts_h[(inside > 0) & (inside >= 0.9 * inside.max())]
    return 0.0 if 0 in best else 3600.0 * best[0] if best.size == 1 else None


def align_by_fixes(start: Alignment, fixes: Sequence[tuple[float, float, float]]) -> Alignment | None:
    """For photos with a GPS of their own: time, latitude and longitude. None where they do not tell."""
    times, (lat, lon) = np.array(start.log.track.positions.times), start.log.track.positions.table().T[:2]
    offsets = (
        np.arange(times[0], min(times[-1], times[0] + MAX_SEARCHED_LOG_S), 0.1) - fixes[len(fixes) // 2][0]
    )
    misfit = np.zeros(len(offsets))
    for time_s, *fix in fixes:
        apart_m = distance_m(lat, lon, *fix)
        misfit += np.minimum(np.interp(offsets + time_s, times, apart_m, left=50, right=50), 50) / len(fixes)
    if len(fixes) < MIN_PAIRS or not misfit.size or misfit.min() > MAX_FIX_MISFIT_M:
        return None
    if np.ptp(offsets[misfit <= misfit.min() + 1]) > MAX_AMBIGUITY_S:
        return None
    delay_s = start.mount.delay_s if start.mount else 0
    return replace(start, offset_s=float(offsets[misfit.argmin()]) + delay_s, offset_sigma_s=0.3)


def align_by_pictures(start: Alignment, pairs: Sequence[Pair], guessed: bool) -> Alignment | None:
    """Keeps `start` unless the pictures clearly fit better otherwise.

    With `guessed` false there is no guess at the offset, and None means that the pictures do not tell.
    """
    kept = start if guessed else None
    if len(pairs) < MIN_PAIRS or (start.mount is None and not start.log.track.has_gimbal):
        return kept
    as_given = math.inf
    if guessed:
        near = _Fit(start, pairs, start.offset_s + np.arange(-NEAR_SEARCH_S, NEAR_SEARCH_S, 0.05), 0.1)
        as_given = float(near.misfits(np.array([start.offset_s]), 0)[0])
        if better := near.best(range(-180, 180, 15), as_given, guessed):
            return better
        if as_given <= GOOD_MISFIT:
            return start
    first_s, last_s = start.log.span_s
    anywhere = (
        np.arange(first_s, min(last_s, first_s + MAX_SEARCHED_LOG_S), 0.1) - pairs[len(pairs) // 2].first_s
    )
    if anywhere.size and (
        better := _Fit(start, pairs, anywhere, 0.2).best(range(-180, 180, 90), as_given, False)
    ):
        return better
    if kept is None or start.zone_guessed:
        return None
    note = "the pictures disagree with the log, and no clock offset or mount explains it, so radii are wider"
    return replace(start, misfit_deg=math.degrees(as_given), notes=(*start.notes, note))


class _Fit:
    """Tries many offsets at once, on the camera's path sampled at even steps."""

    def __init__(self, start: Alignment, pairs: Sequence[Pair], offsets: Floats, step_s: float) -> None:
        self._start, self._pairs, self._offsets, self._step_s = start, pairs, offsets, step_s
        times = np.array([(pair.first_s, pair.second_s) for pair in pairs]).ravel()
        self._first_s = times.min() + offsets[0] - step_s
        count = int((times.max() + offsets[-1] - self._first_s) / step_s) + 3
        needed = np.zeros(count, bool)
        for time_s in times:
            low, high = (time_s + offsets[[0, -1]] - self._first_s) // step_s
            needed[int(low) : int(high) + 2] = True
        rows = np.full((count, 6), np.nan)
        for index in np.flatnonzero(needed):
            pose = start.log.track.pose_at(self._first_s + index * step_s, start.mount)
            if isinstance(pose, Pose) and pose.tilt_sigma_deg < UNKNOWN_TILT_SIGMA_DEG:
                height_m = max(pose.height_above_takeoff_m or ASSUMED_HEIGHT_M, 5)
                rows[index] = pose.lat, pose.lon, height_m, pose.yaw_deg, pose.pitch_deg, pose.roll_deg
        east, north = to_local(rows[:, 0], rows[:, 1], *start.log.track.positions.row(0)[:2])
        self._path = np.column_stack([north, east, rows[:, 2], rotation(*rows[:, 3:].T).reshape(-1, 9)])

    def best(self, twists_deg: range, as_given: float, guessed: bool) -> Alignment | None:
        """None unless the best fit is good, better than what was given, and the only one."""
        coarse = self._offsets[:: 2 if guessed else 1]
        table = np.array([self.misfits(coarse, twist) for twist in twists_deg])
        row, column = np.unravel_index(table.argmin(), table.shape)
        finer = range(twists_deg[row] - twists_deg.step // 2, twists_deg[row] + twists_deg.step // 2 + 1)
        twist_deg = float(wrap_deg(min(finer, key=lambda twist: self.misfits(coarse[[column]], twist)[0])))
        twist_deg = twist_deg if abs(twist_deg) >= MIN_TWIST_DEG else 0
        misfits = self.misfits(self._offsets, twist_deg)
        least, start = misfits.min(), self._start
        as_good = self._offsets[misfits <= 1.2 * least + 0.002]
        if least > min(GOOD_MISFIT, MIN_GAIN * as_given - 0.002):
            return None
        offset_s, sigma_s = (
            float(self._offsets[misfits.argmin()]),
            max(np.ptp(as_good) / 3, MIN_OFFSET_SIGMA_S),
        )
        if np.ptp(as_good) > MAX_AMBIGUITY_S:
            # Steady, straight flight looks the same at any moment.
            if not guessed or np.abs(as_good - start.offset_s).min() > self._step_s:
                return None
            offset_s, sigma_s = start.offset_s, start.offset_sigma_s
        notes = (
            [f"the pictures show the camera turned by {twist_deg:.0f} degrees in its mount"]
            if twist_deg
            else []
        )
        if offset_s != start.offset_s:
            moved = (
                f", {offset_s - start.offset_s:+.2f} s from its time stamps"
                if math.isfinite(as_given)
                else ""
            )
            notes.append(f"the camera's clock was matched to {start.log.path.name} by its pictures{moved}")
        notes = [*start.notes, *notes]
        if abs(offset_s - start.offset_s) < 1:
            start = replace(start, nudge_s=offset_s - start.offset_s)
        return replace(
            start, offset_s=offset_s, offset_sigma_s=sigma_s, twist_deg=twist_deg, notes=tuple(notes)
        )

    def misfits(self, offsets: Floats, twist_deg: float) -> Floats:
        twist = rotation(0, 0, twist_deg)
        total = np.zeros(len(offsets))
        for pair in self._pairs:
            some = np.linspace(0, len(pair.ties.first) - 1, TIES_PER_PAIR).astype(int)
            here, reach_here = self._cast(pair.first_s + offsets, pair.ties.first[some], twist)
            there, reach_there = self._cast(pair.second_s + offsets, pair.ties.second[some], twist)
            seen, flown = reach_here - reach_there, (there[:, :2] - here[:, :2])[..., None]
            # The ground need not be at take-off height, so its distance is left free, within reason.
            scale = np.clip((seen * flown).sum(axis=(1, 2)) / ((seen**2).sum(axis=(1, 2)) + 1e-9), 0.6, 1.6)
            gap = seen * scale[:, None, None] - flown
            total += np.fmin(np.hypot(gap[:, 0], gap[:, 1]).mean(axis=1) / (scale * here[:, 2]), MAX_MISFIT)
        return total / len(self._pairs)

    def _cast(self, times: Floats, directions: Floats, twist: Floats) -> tuple[Floats, Floats]:
        """The camera's path rows, and (times, 2, ties) metres from it to level ground."""
        share, index = np.modf((times - self._first_s) / self._step_s)
        before, after = self._path[index.astype(int)], self._path[index.astype(int) + 1]
        rows = before + share[:, None] * (after - before)
        ahead = twist @ np.vstack([np.ones(len(directions)), directions.T])
        rays = (rows[:, 3:].reshape(-1, 3) @ ahead).reshape(len(times), 3, -1)
        return rows, rays[:, :2] * (rows[:, 2:3] / np.where(rays[:, 2] > 0.1, rays[:, 2], np.nan))[:, None]
