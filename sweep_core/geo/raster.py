"""An elevation file, read a window at a time so that its size does not matter."""

import threading
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from sweep_core.errors import InputError
from sweep_core.geo.datums import geoid_m
from sweep_core.geo.geodesy import Floats, distance_m
from sweep_core.geo.terrain import Datum, interpolate

WINDOW_MARGIN = 512
MAX_WINDOW_SPAN = 2048
MAX_KEPT_CELLS = 20_000_000
# Below the Dead Sea or above Everest is a void marker that the file forgot to declare.
HEIGHT_RANGE_M = (-500, 9000)
# A grid this fine that names no datum is most likely a photogrammetric model of the site.
MAX_SURVEY_CELL_M = 2.0
METRES_PER_UNIT = {
    **dict.fromkeys(("ft", "foot", "feet"), 0.3048),
    **dict.fromkeys(("us survey foot", "us survey feet", "us-ft", "ftus", "foot_us"), 1200 / 3937),
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
}
MIN_FITTED_POINTS = 500
FIT_ERROR_CELLS = 1e-3
_U, _V = np.mgrid[0:1:4j, 0:1:4j].reshape(2, -1)
_TERMS = np.column_stack([np.ones_like(_U), _U, _V, _U * _U, _U * _V, _V * _V])
_FIT = np.linalg.pinv(_TERMS)


class RasterGrid:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._windows: list[tuple[int, int, NDArray[np.float32]]] = []
        """Newest first. A station serves aircraft in several places at once."""
        with self._open() as file:
            if file.crs is None or file.transform.is_identity:
                raise InputError(f"{path}: not a terrain model: it does not say where on Earth it lies")
            if file.count > 2 or file.dtypes[0] == "uint8":
                raise InputError(f"{path}: not a terrain model: it holds a picture, not heights")
            crs = CRS.from_wkt(file.crs.to_wkt(version="WKT2_2019"))
            self._size, self._to_cells = (file.width, file.height), tuple(~file.transform)[:6]
            unit_m = METRES_PER_UNIT.get((file.units[0] or "").lower()) or _height_unit_m(crs)
            self._scale, self._offset = file.scales[0] * unit_m, file.offsets[0] * unit_m
            try:
                self._projection = Transformer.from_crs("EPSG:4326", crs.to_2d(), always_xy=True)
                self.bounds, self.cell_m = self._extent(file.transform)
            except ProjError as error:
                raise InputError(f"{path}: its projection cannot be used: {error}") from error
            self.datum = _datum(crs, self.cell_m)

    def heights(self, lat: Floats, lon: Floats) -> Floats:
        x, y = self._cells_of(lat, lon)
        inside = (x >= 0) & (y >= 0) & (x <= self._size[0]) & (y <= self._size[1])
        heights = np.full(len(lat), np.nan)
        if inside.all():
            heights = self._sample(x, y)
        elif inside.any():
            heights[inside] = self._sample(x[inside], y[inside])
        return heights - geoid_m(lat, lon) if self.datum == "ellipsoid" else heights

    def verify(self) -> None:
        """Reads every cell, so that damage shows now and not in the field."""
        for top in range(0, self._size[1], WINDOW_MARGIN):
            self._read(Window(0, top, self._size[0], min(WINDOW_MARGIN, self._size[1] - top)))

    def _cells_of(self, lat: Floats, lon: Floats) -> tuple[Floats, Floats]:
        """Over a few kilometres any projection is a quadratic, which is far quicker for many points."""
        if len(lat) < MIN_FITTED_POINTS:
            return self._projected(lat, lon)
        south, west = lat.min(), lon.min()
        high, wide = max(lat.max() - south, 1e-6), max(lon.max() - west, 1e-6)
        exact = np.column_stack(self._projected(south + high * _V, west + wide * _U))
        if not (
            np.isfinite(exact).all() and np.ptp(_TERMS @ (fit := _FIT @ exact) - exact) < FIT_ERROR_CELLS
        ):
            return self._projected(lat, lon)
        u, v = (lon - west) / wide, (lat - south) / high
        x, y = (a + u * (b + d * u + e * v) + v * (c + f * v) for a, b, c, d, e, f in fit.T.tolist())
        return x, y

    def _projected(self, lat: Floats, lon: Floats) -> tuple[Floats, Floats]:
        east, north = self._projection.transform(lon, lat)
        a, b, c, d, e, f = self._to_cells
        return a * east + b * north + c, d * east + e * north + f

    def _sample(self, x: Floats, y: Floats) -> Floats:
        box = int(x.min()), int(y.min()), int(x.max()), int(y.max())
        wide, high = box[2] - box[0], box[3] - box[1]
        if max(wide, high) > MAX_WINDOW_SPAN:
            heights, low = np.empty(len(x)), x < box[0] + wide / 2 if wide > high else y < box[1] + high / 2
            heights[low], heights[~low] = self._sample(x[low], y[low]), self._sample(x[~low], y[~low])
            return heights
        with self._lock:
            left, top, cells = self._window_over(box)
        return interpolate(cells, x - left, y - top)

    def _window_over(self, box: tuple[int, int, int, int]) -> tuple[int, int, NDArray[np.float32]]:
        needed = self._around(box, 1)
        for left, top, cells in self._windows:
            if (
                left <= needed.col_off <= left + cells.shape[1] - needed.width
                and top <= needed.row_off <= top + cells.shape[0] - needed.height
            ):
                return left, top, cells
        self._windows.insert(0, self._read(self._around(box, WINDOW_MARGIN)))
        while sum(cells.size for *_, cells in self._windows) > MAX_KEPT_CELLS:
            self._windows.pop()
        return self._windows[0]

    def _around(self, box: tuple[int, int, int, int], margin: int) -> Window:
        left, top = max(box[0] - margin, 0), max(box[1] - margin, 0)
        right, bottom = min(box[2] + margin + 1, self._size[0]), min(box[3] + margin + 1, self._size[1])
        return Window(left, top, right - left, bottom - top)

    def _read(self, window: Window) -> tuple[int, int, NDArray[np.float32]]:
        with self._open() as file:
            try:
                cells = file.read(1, window=window, out_dtype="float32")
                known = file.read_masks(1, window=window) > 0
            except RasterioError as error:
                raise InputError(f"{self._path}: the terrain file is damaged or cut short") from error
        cells = np.where(known, cells, np.float32(np.nan)) * np.float32(self._scale) + np.float32(
            self._offset
        )
        cells[(cells < HEIGHT_RANGE_M[0]) | (cells > HEIGHT_RANGE_M[1])] = np.nan
        return window.col_off, window.row_off, cells

    def _open(self) -> Any:
        # Only these drivers: others, such as VRT, can point at the network.
        driver = "SRTMHGT" if self._path.suffix.lower() == ".hgt" else "GTiff"
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", NotGeoreferencedWarning)
                return rasterio.open(self._path.resolve(), driver=driver)
        except RasterioError as error:
            raise InputError(
                f"{self._path}: not a terrain model: give a GeoTIFF, or an SRTM tile named like N47E008.hgt"
            ) from error

    def _extent(self, transform: Any) -> tuple[tuple[float, float, float, float], float]:
        a, b, c, d, e, f = tuple(transform)[:6]
        x, y = np.meshgrid(np.linspace(0, self._size[0], 21), np.linspace(0, self._size[1], 21))
        lon, lat = self._projection.transform(a * x + b * y + c, d * x + e * y + f, direction="INVERSE")
        if not (np.isfinite(lon).all() and (np.abs(lat) <= 91).all()):
            raise InputError(f"{self._path}: its coordinates do not fit its projection")
        across = distance_m(lat[10, 10], lon[10, 10], lat[10, 11], lon[10, 11]) * 20 / self._size[0]
        down = distance_m(lat[10, 10], lon[10, 10], lat[11, 10], lon[11, 10]) * 20 / self._size[1]
        return (lon.min(), lat.min(), lon.max(), lat.max()), float(max(across, down))


def _height_unit_m(crs: CRS) -> float:
    """The height axis's unit. A projected grid that has none measures heights as it does distances."""
    axes = crs.axis_info
    return axes[-1].unit_conversion_factor if len(axes) == 3 or crs.is_projected else 1.0


def _datum(crs: CRS, cell_m: float) -> Datum:
    if len(crs.axis_info) == 3:
        return "sea level" if crs.is_compound else "ellipsoid"
    return "aircraft" if cell_m <= MAX_SURVEY_CELL_M else "sea level"
