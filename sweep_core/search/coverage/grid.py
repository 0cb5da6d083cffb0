"""The best look that each patch of an area has had."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Protocol

import numpy as np
from shapely.geometry.base import BaseGeometry

from sweep_core.errors import InputError
from sweep_core.geo.casting import Stations
from sweep_core.geo.geodesy import Floats
from sweep_core.geo.terrain import Terrain
from sweep_core.records.area import Shape
from sweep_core.records.footprint import Footprint
from sweep_core.search import PERSON_LENGTH_M
from sweep_core.search.coverage.assessment import SEARCHED_QUALITY, SURFACE_SHOWN, Cover, Coverage
from sweep_core.search.coverage.cells import Cells, Mask, Window
from sweep_core.search.coverage.sight import in_sight, is_too_gentle_to_hide
from sweep_core.search.planning.plane import MAX_REACH_M, Plane

PERSON_PX = (8, 24)
"""Quality is 0 where a person is the first of these long in the picture, and whole from the second."""

_SAME_ERROR_S = 4

_Outlined = tuple[Footprint, BaseGeometry]


class Place(Protocol):
    @property
    def lat(self) -> float: ...
    @property
    def lon(self) -> float: ...
    @property
    def radius_m(self) -> float: ...


class CoverageGrid:
    """Looks never add up: whatever hid a person from one frame probably hid them from the next.

    Holes and no-fly zones are not part of the area.
    """

    def __init__(
        self, shapes: Sequence[Shape], no_fly: Sequence[Shape] = (), terrain: Terrain | None = None
    ) -> None:
        if not shapes or not all(shape.is_area for shape in shapes):
            raise InputError("coverage is measured for areas, not for lines or points")
        self._plane = plane = Plane.at(shapes)
        self._terrain = terrain
        area = plane.surfaces(shapes).difference(plane.surfaces(no_fly))
        if area.area < 1:
            raise InputError("the area is empty, or all in no-fly zones")
        self._area_m2 = area.area
        self._cells = Cells.over(area, plane)
        self._inside = self._mask_of(area)
        if not self._inside.any():
            raise InputError(f"the area is everywhere narrower than {self._cells.side_m:.0f} m")
        self._best = np.zeros(self._cells.shape, np.float32)
        self._by_moment: dict[tuple[str, int], dict[str, _Outlined]] = defaultdict(dict)

    def add(self, footprints: Iterable[Footprint], aircraft: str = "") -> None:
        """One aircraft's, in any order, and as often as they come."""
        for footprint in footprints:
            if self._plane.distances_m((footprint.pose.lon, footprint.pose.lat)) > 2 * MAX_REACH_M:
                continue
            # Twice its radius, as its neighbour's may be larger.
            if not self._cells.comes_near(self._plane.points(footprint.outline), 2 * footprint.radius_m):
                continue
            outline = self._plane.area([footprint.outline])
            self._credit(footprint, outline, footprint.radius_m, footprint.quality)
            # Frames moments apart are out by the same amount, so no doubt lies along the seam between them.
            for other, beside in self._neighbours(aircraft, footprint, outline):
                radius_m, quality = (
                    max(footprint.radius_m, other.radius_m),
                    min(footprint.quality, other.quality),
                )
                coarser = max(footprint, other, key=lambda seen: seen.ground_sample_m)
                self._credit(coarser, outline.union(beside), radius_m, quality)
            self._by_moment[aircraft, _moment(footprint)][footprint.frame_id] = (footprint, outline)

    def assess(self, cover: Iterable[Cover] = (), unreviewed: Iterable[Place] = ()) -> Coverage:
        shown = np.ones_like(self._best)
        for marked in cover:
            window, under = self._cells.within(self._plane.surfaces([marked.shape]))
            shown[window][under] = np.minimum(shown[window][under], SURFACE_SHOWN[marked.kind])
        hits = np.array([(hit.lon, hit.lat, hit.radius_m) for hit in unreviewed]).reshape(-1, 3)
        near = hits[self._plane.distances_m(hits[:, :2]) < 2 * MAX_REACH_M]
        doubted = self._cells.in_discs(self._plane.points(near[:, :2]), near[:, 2].clip(self._cells.side_m))
        good, seen = self._inside & (self._best * shown >= SEARCHED_QUALITY), self._best > 0
        return Coverage(
            area_m2=self._area_m2,
            cells=self._cells,
            states={
                "searched": good & ~doubted,
                "pending": good & doubted,
                "poor": self._inside & seen & ~good,
                "unseen": self._inside & ~seen,
            },
            worth_flying=self._inside & (self._best < SEARCHED_QUALITY),
        )

    def _neighbours(self, aircraft: str, footprint: Footprint, outline: BaseGeometry) -> list[_Outlined]:
        """The frames just before and just after, if they mostly show the same ground."""
        moment = _moment(footprint)
        near = [
            (other, beside)
            for nearby in (moment - 1, moment, moment + 1)
            for other, beside in self._by_moment.get((aircraft, nearby), {}).values()
            if abs((other.time - footprint.time).total_seconds()) <= _SAME_ERROR_S
        ]
        near.sort(key=lambda entry: entry[0].time)
        before = [entry for entry in reversed(near) if entry[0].time < footprint.time]
        after = [entry for entry in near if entry[0].time > footprint.time]
        sharing = (
            (entry for entry in side if outline.intersection(entry[1]).area > outline.area / 2)
            for side in (before, after)
        )
        return [entry for side in sharing for entry in islice(side, 1)]

    def _credit(self, footprint: Footprint, outline: BaseGeometry, radius_m: float, quality: float) -> None:
        # Half a cell's diagonal more, so that all of a cell was seen if its centre counts.
        window, seen = self._cells.within(outline.buffer(-radius_m - self._cells.side_m * math.sqrt(0.5)))
        best = self._best[window]
        if not (seen & (best < np.float32(quality))).any():
            return
        camera = Stations.of([footprint.pose], self._terrain, assume_height=True)
        place_m = self._plane.points([(footprint.pose.lon, footprint.pose.lat)])[0]
        offered = (quality * self._resolution_quality(footprint, camera, place_m, window)).astype(np.float32)
        better = seen & (offered > best)
        if self._terrain is not None and np.isfinite(camera.cell_m[0]) and better.any():
            camera_m = np.append(place_m, camera.alt_m[0])
            if not is_too_gentle_to_hide(self._terrain, camera.cell_m[0], self._cells, window, camera_m):
                better &= in_sight(self._terrain, self._cells, window, camera_m, better)
        best[better] = offered[better]

    def _mask_of(self, geometry: BaseGeometry) -> Mask:
        mask = np.zeros(self._cells.shape, np.bool_)
        window, held = self._cells.within(geometry)
        mask[window] = held
        return mask

    def _resolution_quality(
        self, footprint: Footprint, camera: Stations, place_m: Floats, window: Window
    ) -> Floats:
        """Cell by cell. In a slanting view, far ground is coarser."""
        east_m, north_m = self._cells.centres(window)
        ahead, height_m = camera.axes[0, :, 0], np.nan_to_num(camera.level_height_m[0], nan=1).clip(1)

        def depth_m(east_m: Floats, north_m: Floats) -> Floats:
            along_m = (
                (east_m - place_m[0]) * ahead[0] + (north_m - place_m[1]) * ahead[1] - height_m * ahead[2]
            )
            return np.asarray(np.maximum(along_m, 1))

        # The outline's points are evenly spaced in the picture, so its middle is at their harmonic mean.
        middle_m = 1 / np.mean(1 / depth_m(*self._plane.points(footprint.outline).T))
        person_px = PERSON_LENGTH_M / footprint.ground_sample_m * middle_m / depth_m(east_m, north_m)
        return np.asarray(np.interp(person_px, PERSON_PX, (0, 1)))


def _moment(footprint: Footprint) -> int:
    return int(footprint.time.timestamp() // _SAME_ERROR_S)
