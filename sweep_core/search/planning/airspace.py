"""Keeping out of no-fly zones."""

import heapq

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from sweep_core.errors import SkysweepError
from sweep_core.geo.geodesy import Floats
from sweep_core.search.planning.patterns import parts_in_order
from sweep_core.search.planning.plane import lines_of, polygons_of

CLEARANCE_M = 6.0
"""Kept between every leg and a zone, for GPS error and cut corners."""

_SMOOTHING_M = 1.0
_GRAZE_M = 0.02


class Airspace:
    """Where an aircraft can get to from `home`. With no home, that is anywhere not enclosed by zones."""

    def __init__(self, zones: BaseGeometry, home: Floats | None = None) -> None:
        grown = zones.buffer(CLEARANCE_M + _SMOOTHING_M, join_style="mitre", mitre_limit=1.2)
        self.keep_out: BaseGeometry = shapely.union_all(
            polygons_of(shapely.make_valid(grown.simplify(_SMOOTHING_M)))
        )
        if not self.keep_out.is_empty:
            world = shapely.box(-1e7, -1e7, 1e7, 1e7)
            inside = shapely.Point((9e6, 0) if home is None else home)
            pockets = [
                part for part in polygons_of(world.difference(self.keep_out)) if not part.intersects(inside)
            ]
            self.keep_out = shapely.union_all([self.keep_out, *pockets])
        # Routes run along the edge of `keep_out`, so they are tested against something a little smaller.
        self._solid = self.keep_out.buffer(-_GRAZE_M, join_style="mitre")
        shapely.prepare(self._solid)
        self._corners = _convex_corners(self.keep_out)
        self._visible: dict[int, np.ndarray] = {}

    def allows(self, point: Floats) -> bool:
        return not self._solid.intersects(shapely.Point(point))

    def cut(self, legs: list[Floats]) -> list[Floats]:
        """The parts of the legs that may be flown, in order."""
        parts = []
        for leg in legs:
            line = shapely.LineString(leg)
            parts += (
                parts_in_order(leg, line.difference(self.keep_out)) if self._solid.intersects(line) else [leg]
            )
        return parts

    def edges_near(self, ground: BaseGeometry, reach_m: float) -> list[Floats]:
        """The stretches of the zones' edges from which some of this ground is within reach."""
        if self.keep_out.is_empty or ground.is_empty:
            return []
        near = self.keep_out.boundary.intersection(ground.buffer(reach_m, quad_segs=2))
        return lines_of(shapely.line_merge(shapely.MultiLineString(lines_of(near))))

    def route(self, start: Floats, end: Floats) -> Floats:
        """The shortest way, with both ends: A* over the corners of the zones."""
        if not self._solid.intersects(shapely.LineString([start, end])):
            return np.array([start, end])
        corners = self._corners
        to_end_m = np.hypot(*(corners - end).T)
        sees_end = set(self._seen_from(end).tolist())
        queue: list[tuple[float, float, int, tuple[int, ...]]] = []
        best_m = np.full(len(corners), np.inf)

        def extend(point: Floats, seen: np.ndarray, flown_m: float, way: tuple[int, ...]) -> None:
            reached_m = flown_m + np.hypot(*(corners[seen] - point).T)
            better = reached_m < best_m[seen]
            best_m[seen[better]] = reached_m[better]
            for corner in seen[better].tolist():
                heapq.heappush(
                    queue, (best_m[corner] + to_end_m[corner], best_m[corner], corner, (*way, corner))
                )

        extend(start, self._seen_from(start), 0, ())
        while queue:
            _, flown_m, corner, way = heapq.heappop(queue)
            if corner in sees_end:
                return np.vstack([start, corners[list(way)], end])
            if flown_m <= best_m[corner]:
                if corner not in self._visible:
                    self._visible[corner] = self._seen_from(corners[corner])
                extend(corners[corner], self._visible[corner], flown_m, way)
        raise SkysweepError("no way round the no-fly zones was found")

    def _seen_from(self, point: Floats) -> np.ndarray:
        sight_lines = shapely.linestrings(np.stack(np.broadcast_arrays(point, self._corners), axis=1))
        return np.flatnonzero(~shapely.intersects(self._solid, sight_lines))


def _convex_corners(zones: BaseGeometry) -> Floats:
    """A shortest way bends only at corners that stick out."""
    corners = [np.empty((0, 2))]
    for polygon in polygons_of(zones):
        oriented = shapely.geometry.polygon.orient(polygon)
        for ring in (oriented.exterior, *oriented.interiors):
            points = shapely.get_coordinates(ring)
            sides = np.diff(points @ (1, 1j))
            corners.append(points[:-1][(sides * np.roll(sides, 1).conj()).imag > 0])
    return np.vstack(corners)
