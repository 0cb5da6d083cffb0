"""Finds a camera's mount and delay from a marker that was clicked in several frames."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from edge_agent.geolocation.points import Point
from edge_agent.sources.photo import Geometry
from sweep_core.errors import InputError, SkysweepError
from sweep_core.geo.attitude import rotation
from sweep_core.geo.casting import Stations, land
from sweep_core.geo.geodesy import Floats, to_local, wrap_deg
from sweep_core.geo.lens import undistort
from sweep_core.geo.terrain import Terrain
from sweep_core.geo.track import Mount, Track
from sweep_core.records.pose import Pose

MIN_CLICKS = 4
CLICK_SIGMA_M = 1.5
SURVEY_SIGMA_M = 2.0
LOST_M = 300.0
# Yaw, pitch and lean in degrees, delay in seconds, and the ground's share of error in the height. These
# hold what the clicks leave open: on a single pass, a tilt forward looks just like a delay.
PRIOR_SIGMAS = np.array([60, 4, 4, 0.4, 0.12])
STEPS = np.array([0.05, 0.05, 0.05, 0.02, 0.002])
MAX_SCATTER_PER_HEIGHT = 0.06
MIN_HEADING_SPREAD = 0.25
NOT_AS_STATED_COST = 2.0


@dataclass(frozen=True)
class Calibration:
    mount: Mount
    scatter_before_m: float
    scatter_m: float
    one_direction: bool


@dataclass(frozen=True)
class _Click:
    track: Track
    time_s: float
    direction: Floats
    point: Point


def calibrate(
    points: Sequence[Point],
    known: dict[tuple[str, int], Geometry | str],
    start: Mount,
    terrain: Terrain | None,
) -> Calibration:
    """Rows that share an id are one marker, and so are all the rows that have none."""
    clicks = [_click(point, known[point.image, point.frame]) for point in points]
    repeats = len(clicks) - len({point.id for point in points if point.surveyed is None})
    if repeats < MIN_CLICKS - 1:
        raise InputError(f"calibration needs the same marker clicked in {MIN_CLICKS} frames or more")
    problem = _Problem(clicks, terrain, start.stabilised)
    # The fit only finds what is near its start, and a mount may be a quarter or a half turn out.
    shapes = [(start.pitch_deg, start.roll_deg), (-90, 0), (-45, 0)]
    if start.pitch_deg < -80:
        start, shapes = (
            start.model_copy(update={"yaw_deg": start.yaw_deg + start.roll_deg, "roll_deg": 0}),
            shapes[1:],
        )
    fits = [
        problem.fit(start.model_copy(update={"pitch_deg": pitch_deg, "roll_deg": roll_deg}), turn_deg, rank)
        for rank, (pitch_deg, roll_deg) in enumerate(shapes)
        for turn_deg in (0, 90, 180, 270)
    ]
    _, mount, ground_share = min(fits, key=lambda fit: fit[0])
    poses = [pose for pose in problem.poses(mount) if isinstance(pose, Pose)]
    scatter_m = problem.scatter_m(mount, ground_share)
    if not scatter_m <= MAX_SCATTER_PER_HEIGHT * max(pose.height_above_takeoff_m or 100 for pose in poses):
        raise SkysweepError(
            f"no mount brings the clicks closer than {scatter_m:.0f} m: check the lens, the camera's clock, "
            "and that each id is one marker"
        )
    headings = np.radians([pose.yaw_deg + pose.roll_deg for pose in poses])
    one_direction = bool(1 - abs(np.exp(1j * headings).mean()) < MIN_HEADING_SPREAD)
    return Calibration(mount, problem.scatter_m(start, 0), scatter_m, one_direction)


def _click(point: Point, geometry: Geometry | str) -> _Click:
    where = f"line {point.line}: {point.image}"
    if isinstance(geometry, str):
        raise InputError(f"{where}: {geometry}")
    if geometry.has_angles:
        raise InputError(f"{where} records its own angles, so it has no mount to calibrate")
    if geometry.logged is None or geometry.camera is None:
        raise InputError(f"{where}: {geometry.unlocated_reason or 'calibration needs the log of the flight'}")
    direction = geometry.on_sensor(undistort(geometry.camera, (point.x, point.y)))[0]
    return _Click(*geometry.logged, direction, point)


class _Problem:
    def __init__(self, clicks: list[_Click], terrain: Terrain | None, stabilised: bool) -> None:
        self._clicks, self._terrain, self._stabilised = clicks, terrain, stabilised
        self._directions = np.array([click.direction for click in clicks])
        self._carriers = cache(self._find_carriers)
        ids = np.array([click.point.id for click in clicks])
        self._markers = [np.flatnonzero(ids == name) for name in np.unique(ids)]
        self._origin = clicks[0].track.positions.row(0)[:2]
        self._gimbal = clicks[0].track.has_gimbal

    def poses(self, mount: Mount) -> list[Pose | str]:
        moments = [(click.track, click.time_s) for click in self._clicks]
        poses = {(track, time_s): track.pose_at(time_s, mount) for track, time_s in set(moments)}
        return [poses[moment] for moment in moments]

    def scatter_m(self, mount: Mount, ground_share: float) -> float:
        gaps_m = self._gaps_m(mount, ground_share)[0]
        return math.sqrt((gaps_m**2).sum(axis=1).mean())

    def fit(self, start: Mount, turn_deg: float, rank: int) -> tuple[float, Mount, float]:
        """Gauss-Newton with halving steps. Returns the cost, the mount and the ground's share.

        `rank` is 0 for the start that the user stated, and a later one must fit better to win.
        """

        def residuals(change: Floats) -> Floats:
            gaps_m, off_survey_m = self._gaps_m(self._changed(start, turn_deg, change), change[4])
            return np.concatenate(
                [gaps_m.ravel() / CLICK_SIGMA_M, off_survey_m / SURVEY_SIGMA_M, change / PRIOR_SIGMAS]
            )

        change = np.zeros(len(STEPS))
        now = residuals(change)
        for _ in range(15):
            slopes = np.column_stack([residuals(change + step) - now for step in np.diag(STEPS)]) / STEPS
            step = np.linalg.lstsq(slopes, -now, rcond=None)[0]
            tries = ((change + step * size, residuals(change + step * size)) for size in (1, 0.4, 0.1))
            better = next((tried for tried in tries if tried[1] @ tried[1] < now @ now - 0.01), None)
            if better is None:
                break
            change, now = better
        sigmas = np.sqrt(np.diag(np.linalg.inv(slopes.T @ slopes)))
        sure = {"delay_sigma_s": round(max(float(sigmas[3]), 0.03), 3)}
        if not self._gimbal:
            sure["sigma_deg"] = round(max(float(sigmas[1:3].max()), 0.3), 2)
        mount = self._changed(start, turn_deg, change.round(3)).model_copy(update=sure)
        return float(now @ now) + NOT_AS_STATED_COST * rank, mount, float(change[4])

    def _changed(self, start: Mount, turn_deg: float, change: Floats) -> Mount:
        yaw_deg, pitch_deg, lean_deg, delay_s, _ = change.tolist()
        # A gimbal reports its own angles, and only its idea of north can be wrong.
        angles = {"yaw_correction_deg": start.yaw_correction_deg + turn_deg + yaw_deg}
        if not self._gimbal:
            angles = {"yaw_deg": start.yaw_deg + turn_deg + yaw_deg}
            angles |= {"pitch_deg": start.pitch_deg + pitch_deg, "lean_deg": start.lean_deg + lean_deg}
        wrapped = {name: round(float(wrap_deg(angle)), 4) for name, angle in angles.items()}
        return start.model_copy(update=wrapped | {"delay_s": round(start.delay_s + delay_s, 5)})

    def _find_carriers(self, delay_s: float) -> tuple[Stations, Floats] | None:
        """What each click's camera is mounted on, and where. Of a mount, only the delay changes these."""
        bare = Mount(pitch_deg=0, stabilised=self._stabilised, delay_s=delay_s)
        poses = [pose for pose in self.poses(bare) if isinstance(pose, Pose)]
        if len(poses) < len(self._clicks):
            return None
        stations = Stations.of(poses, self._terrain, assume_height=True)
        return stations, np.column_stack(to_local(stations.lat, stations.lon, *self._origin))

    def _gaps_m(self, mount: Mount, ground_share: float) -> tuple[Floats, Floats]:
        """Each click's landing from its marker's mean, and each surveyed marker's mean from its survey."""
        landed = np.full((len(self._clicks), 2), np.nan)
        if carriers := self._carriers(mount.delay_s):
            stations, cameras_m = carriers
            # In east-north-up, a turn clockwise from north is a negative one.
            axes = rotation(-mount.yaw_correction_deg, 0, 0) @ stations.axes
            stations = replace(stations, axes=axes if self._gimbal else axes @ mount.axes)
            directions = stations.directions(self._directions)
            reach_m = directions[:, :2] * land(stations, directions, self._terrain).range_m[:, None]
            landed = cameras_m + reach_m * (1 + ground_share)
        gaps_m, off_survey_m = np.empty_like(landed), []
        for rows in self._markers:
            gaps_m[rows] = landed[rows] - landed[rows].mean(axis=0)
            if surveyed := self._clicks[rows[0]].point.surveyed:
                off_survey_m.append(landed[rows].mean(axis=0) - to_local(*surveyed, *self._origin))
        return np.nan_to_num(gaps_m, nan=LOST_M), np.nan_to_num(np.ravel(off_survey_m), nan=LOST_M)
