"""Heights of the ground, from one elevation grid or many."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sweep_core.errors import InputError
from sweep_core.geo.geodesy import Floats, metres_per_degree
from sweep_core.home import home_folder

TERRAIN_SUFFIXES = {".tif", ".tiff", ".hgt"}

Datum = Literal["sea level", "ellipsoid", "aircraft"]
"""What a file's heights count from. The ellipsoid's are converted to sea level as they are read. A model
made from a flight's own photos has whatever datum that aircraft recorded."""


class Grid(Protocol):
    bounds: tuple[float, float, float, float]
    """West, south, east and north, in degrees."""
    cell_m: float
    datum: Datum

    def heights(self, lat: Floats, lon: Floats) -> Floats: ...


class Terrain:
    """Where grids overlap the finest is used, and the next fills its voids. Safe to share between threads."""

    def __init__(self, grids: Sequence[Grid], name: str = "the terrain", files: Sequence[Path] = ()) -> None:
        self.name, self.files = name, list(files)
        self._grids = sorted(grids, key=lambda grid: grid.cell_m)
        self._bounds = np.array([grid.bounds for grid in self._grids])

    @classmethod
    def open(cls, path: Path | str) -> "Terrain":
        """A GeoTIFF in any projection, an SRTM `.hgt` tile, or a folder of them."""
        path = Path(path)
        if not path.exists():
            raise InputError(f"{path}: no such terrain file or folder")
        files = terrain_files(path) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path}: this folder holds no GeoTIFF or .hgt terrain")
        from sweep_core.geo.raster import RasterGrid  # GDAL takes a third of a second to load

        return cls([RasterGrid(file) for file in files], str(path), files)

    @classmethod
    def from_grid(
        cls, heights_amsl_m: ArrayLike, west: float, south: float, east: float, north: float
    ) -> "Terrain":
        """Rows run from north to south, and the bounds are the outer edges of the cells."""
        return cls([ArrayGrid(np.asarray(heights_amsl_m, np.float32), (west, south, east, north))])

    def heights(self, lat: ArrayLike, lon: ArrayLike) -> Floats:
        """Metres, in the shape of the arguments; NaN where unknown."""
        lats, lons = np.broadcast_arrays(np.asarray(lat, np.float64), np.asarray(lon, np.float64))
        shape, lats, lons = lats.shape, lats.ravel(), lons.ravel()
        heights = np.full(lats.shape, np.nan)
        for grid in self._grids_near(lats, lons):
            west, south, east, north = grid.bounds
            wanted = np.isnan(heights) & (lats >= south) & (lats <= north) & (lons >= west) & (lons <= east)
            if wanted.all():
                heights = grid.heights(lats, lons)
            elif wanted.any():
                heights[wanted] = grid.heights(lats[wanted], lons[wanted])
        return heights.reshape(shape)

    def grid_at(self, lat: float, lon: float, reach_m: float = 0) -> Grid | None:
        """The finest grid that comes within `reach_m` of the point."""
        wide, high = (reach_m / one for one in metres_per_degree(lat)) if reach_m else (0, 0)
        for grid in self._grids:
            west, south, east, north = grid.bounds
            if south - high <= lat <= north + high and west - wide <= lon <= east + wide:
                return grid
        return None

    def _grids_near(self, lats: Floats, lons: Floats) -> list[Grid]:
        if not lats.size:
            return []
        west, south, east, north = self._bounds.T
        near = (south <= np.fmax.reduce(lats)) & (north >= np.fmin.reduce(lats))
        near &= (west <= np.fmax.reduce(lons)) & (east >= np.fmin.reduce(lons))
        return [self._grids[index] for index in np.flatnonzero(near)]


class ArrayGrid:
    datum: Datum = "sea level"

    def __init__(self, cells: NDArray[np.float32], bounds: tuple[float, float, float, float]) -> None:
        self.bounds = west, south, east, north = bounds
        self._cells = np.ascontiguousarray(cells)
        self._step_deg = (east - west) / cells.shape[1], (north - south) / cells.shape[0]
        self.cell_m = float(np.multiply(self._step_deg, metres_per_degree((south + north) / 2)).max())

    def heights(self, lat: Floats, lon: Floats) -> Floats:
        west, _, _, north = self.bounds
        return interpolate(self._cells, (lon - west) / self._step_deg[0], (north - lat) / self._step_deg[1])


def interpolate(cells: NDArray[np.float32], x: Floats, y: Floats) -> Floats:
    """Bilinear, at cell coordinates whose 0,0 is the grid's corner. Void neighbours are left out."""
    rows, columns = cells.shape
    x, y = np.clip(x - 0.5, 0, columns - 1), np.clip(y - 0.5, 0, rows - 1)
    left, top = x.astype(np.intp), y.astype(np.intp)
    x -= left
    y -= top
    # Past the last row or column the weight is 0, so any cell will do.
    first, flat = top * columns + left, cells.ravel()
    corners = [flat.take(first + step, mode="clip") for step in (0, 1, columns, columns + 1)]
    heights = _blend(corners, x, y)
    if (void := np.flatnonzero(np.isnan(heights))).size:
        near, x, y = np.array([corner[void] for corner in corners]), x[void], y[void]
        known = _blend(np.isfinite(near).astype(np.float32), x, y)
        heights[void] = _blend(np.nan_to_num(near), x, y) / np.where(known > 1e-6, known, np.nan)
    return heights


def _blend(corners: Iterable[NDArray[np.float32]], x: Floats, y: Floats) -> Floats:
    top_left, top_right, bottom_left, bottom_right = corners
    top, bottom = top_left + (top_right - top_left) * x, bottom_left + (bottom_right - bottom_left) * x
    return np.asarray(top + (bottom - top) * y, np.float64)


def height_sigma_m(grid: Grid) -> float:
    """A 30 m global model is good to about 3 m, and a survey to a few decimetres."""
    return min(0.55 * math.sqrt(grid.cell_m), 10.0)


def terrain_files(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.suffix.lower() in TERRAIN_SUFFIXES)
    return sorted(path for path in found if not path.name.startswith("."))


def prepared_folder() -> Path:
    """Where `skysweep prepare` keeps its tiles."""
    return home_folder() / "terrain"


def find_terrain(path: Path | None = None) -> Terrain | None:
    """The terrain asked for, or else what `skysweep prepare` has stored, if anything."""
    if path is None and not terrain_files(prepared_folder()):
        return None
    return Terrain.open(path or prepared_folder())


def prepared_at(lat: float, lon: float) -> Terrain | None:
    """What `skysweep prepare` has stored, unless that was for somewhere else."""
    terrain = find_terrain()
    return terrain if terrain and terrain.grid_at(lat, lon) else None
