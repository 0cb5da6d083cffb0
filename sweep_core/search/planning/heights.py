"""How high to fly along a path."""

from dataclasses import dataclass

import numpy as np

from sweep_core.errors import InputError
from sweep_core.geo.geodesy import Floats
from sweep_core.geo.terrain import Terrain
from sweep_core.search.planning.plane import Plane

FOLLOWING_TOLERANCE_M = 3.0
"""How far a leg may be from its height above the terrain before it gets another waypoint."""

_CORRIDOR_M = 8.0
_AROUND = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]]) * _CORRIDOR_M


@dataclass(frozen=True)
class Heights:
    """With terrain, `height_m`, `lowest_m` and `ceiling_m` are above it; without, above take-off."""

    plane: Plane
    terrain: Terrain | None
    height_m: float
    lowest_m: float
    ceiling_m: float

    def ground_m(self, points: Floats) -> Floats:
        """Above sea level, or 0 where there is no terrain model."""
        if self.terrain is None:
            return np.zeros(points.shape[:-1])
        lat, lon = self.plane.lat_lon(points)
        ground_m = self.terrain.heights(lat, lon)
        if (unknown := np.isnan(ground_m)).any():
            place = f"{lat[unknown][0]:.5f}, {lon[unknown][0]:.5f}"
            raise InputError(f"{self.terrain.name} has no height at {place}, which the flight passes over")
        return ground_m

    def follow(self, path: Floats) -> Floats:
        """The path with a third column of altitudes, and more points where the terrain needs them."""
        if self.terrain is None:
            return np.column_stack([path, np.full(len(path), self.height_m)])
        grid = self.terrain.grid_at(self.plane.lat, self.plane.lon, 50_000)
        step_m = np.clip(grid.cell_m / 4, 2, 8) if grid else 8
        steps = np.ceil(np.hypot(*np.diff(path, axis=0).T) / step_m).clip(1).astype(int)
        corners = np.concatenate([[0], np.cumsum(steps)])
        samples = np.column_stack([np.interp(np.arange(corners[-1] + 1), corners, axis) for axis in path.T])
        around_m = self.ground_m(samples[:, None] + _AROUND)
        altitudes_m = np.maximum(around_m[:, 0] + self.height_m, around_m.max(1) + self.lowest_m)
        if (too_high := altitudes_m > around_m[:, 0] + self.ceiling_m + 1e-6).any():
            lat, lon = self.plane.lat_lon(samples[too_high][0])
            raise InputError(f"the ground at {lat:.5f}, {lon:.5f} is too steep to clear under the ceiling")
        kept = _needed(altitudes_m, corners)
        return np.column_stack([samples[kept], altitudes_m[kept]])


def _needed(altitudes_m: Floats, kept: np.ndarray) -> np.ndarray:
    """Douglas and Peucker's simplification of a profile, on all legs at once."""
    indices = np.arange(len(altitudes_m))
    while len(kept) > 1:
        error_m = np.abs(np.interp(indices, kept, altitudes_m[kept]) - altitudes_m)
        stretch = np.searchsorted(kept[:-1], indices, side="right") - 1
        worst = error_m == np.maximum.reduceat(error_m, kept[:-1])[stretch]
        # A third of the tolerance is left for what the ground does between samples.
        added = np.flatnonzero(worst & (error_m > FOLLOWING_TOLERANCE_M * 2 / 3))
        if not len(added):
            break
        kept = np.sort(np.concatenate([kept, added]))
    return kept
