"""Which cells the terrain hides from a camera."""

import math

import numpy as np

from sweep_core.geo.geodesy import Floats, wrap_deg
from sweep_core.geo.terrain import Terrain
from sweep_core.search.coverage.cells import Cells, Mask, Window

_LINES_ACROSS = 32
_ALONG_A_LINE = np.linspace(0.03, 0.9, 24)
_HIDDEN_BY_M = 0.5
# Heights half a terrain cell apart may straddle a crest, and so show less than the whole slope.
_SLOPE_MARGIN = 2


def is_too_gentle_to_hide(
    terrain: Terrain, terrain_cell_m: float, cells: Cells, window: Window, camera_m: Floats
) -> bool:
    """Whether every line of sight rises more steeply than any ground under it."""
    axes = []
    for centres, own_m in zip(cells.centres(window), camera_m, strict=False):
        low_m, high_m = min(centres.min(), own_m) - cells.side_m, max(centres.max(), own_m) + cells.side_m
        if (steps := math.ceil(2 * (high_m - low_m) / terrain_cell_m)) > 2 * _LINES_ACROSS:
            return False
        axes.append(np.linspace(low_m, high_m, steps + 1))
    east_m, north_m = axes
    ground_m = terrain.heights(*cells.plane.lat_lon(np.dstack(np.meshgrid(east_m, north_m))))
    slope = math.hypot(
        np.abs(np.diff(ground_m, axis=1)).max() / (east_m[1] - east_m[0]),
        np.abs(np.diff(ground_m, axis=0)).max() / (north_m[1] - north_m[0]),
    )
    reach_m = math.hypot(np.abs(east_m - camera_m[0]).max(), np.abs(north_m - camera_m[1]).max())
    return bool(_SLOPE_MARGIN * slope * reach_m < camera_m[2] - ground_m.max())


def in_sight(terrain: Terrain, cells: Cells, window: Window, camera_m: Floats, wanted: Mask) -> Mask:
    """Tested on a lattice. A wanted cell is in sight only if all the lattice points around it are."""
    centres = [axis.ravel() for axis in cells.centres(window)]
    axes = [np.linspace(axis[0], axis[-1], _LINES_ACROSS) for axis in centres]
    columns, rows = (np.searchsorted(axis[1:-1], along) for axis, along in zip(axes, centres, strict=True))
    wanted_rows, wanted_columns = np.nonzero(wanted)
    squares = np.zeros((_LINES_ACROSS + 1,) * 2, np.bool_)
    squares[rows[wanted_rows] + 1, columns[wanted_columns] + 1] = True
    north, east = np.nonzero(_any_corner(squares))

    lat, lon = cells.plane.lat_lon(np.column_stack([axes[0][east], axes[1][north]]))
    ground = np.array([lat, lon, terrain.heights(lat, lon)])
    to_camera = np.array([*cells.plane.lat_lon(camera_m), camera_m[2]])[:, None] - ground
    to_camera[1] = wrap_deg(to_camera[1])
    lat, lon, line_m = ground[..., None] + to_camera[..., None] * _ALONG_A_LINE
    hidden = np.zeros((_LINES_ACROSS,) * 2, np.bool_)
    hidden[north, east] = (terrain.heights(lat, wrap_deg(lon)) > line_m + _HIDDEN_BY_M).any(axis=1)
    return np.asarray(~_any_corner(hidden)[rows][:, columns])


def _any_corner(points: Mask) -> Mask:
    return np.asarray(points[1:, 1:] | points[1:, :-1] | points[:-1, 1:] | points[:-1, :-1])
