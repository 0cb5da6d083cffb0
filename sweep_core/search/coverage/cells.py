"""A grid of square cells on the planning plane."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from sweep_core.geo.geodesy import Floats
from sweep_core.search.planning.plane import Plane, polygons_of

MAX_CELLS = 4_000_000
MAX_PATCHES = 1500
_FINEST_M = 1.0

Mask = NDArray[np.bool_]
Window = tuple[slice, slice]


@dataclass(frozen=True)
class Cells:
    """Rows run from south to north."""

    plane: Plane
    west_m: float
    south_m: float
    side_m: float
    shape: tuple[int, int]

    @staticmethod
    def over(area: BaseGeometry, plane: Plane) -> "Cells":
        west_m, south_m, east_m, north_m = area.bounds
        side_m = max(math.sqrt((east_m - west_m) * (north_m - south_m) / MAX_CELLS), _FINEST_M)
        shape = (math.ceil((north_m - south_m) / side_m), math.ceil((east_m - west_m) / side_m))
        return Cells(plane, west_m, south_m, side_m, shape)

    def centres(self, window: Window) -> tuple[Floats, Floats]:
        """A row of eastings and a column of northings."""
        rows, columns = (np.arange(span.start, span.stop) + 0.5 for span in window)
        return self.west_m + columns * self.side_m, self.south_m + rows[:, None] * self.side_m

    def comes_near(self, points: Floats, reach_m: float) -> bool:
        """Whether the box round the points does."""
        corner = np.array([self.west_m, self.south_m])
        far_corner = corner + np.multiply(self.shape[::-1], self.side_m)
        gaps_m = np.maximum(corner - points.max(axis=0), points.min(axis=0) - far_corner)
        return bool(gaps_m.max() <= reach_m + self.side_m)

    def within(self, geometry: BaseGeometry) -> tuple[Window, Mask]:
        """The window that it spans, and the cells there whose centres it holds."""
        rings = shapely.get_rings(np.array(polygons_of(geometry), object))
        if not len(rings):
            return (slice(0, 0), slice(0, 0)), np.zeros((0, 0), np.bool_)
        points, ring_of = shapely.get_coordinates(rings, return_index=True)
        # In cells, with centres at whole numbers.
        x, y = ((points - (self.west_m, self.south_m)) / self.side_m - 0.5).T
        row_at, column_at = np.ceil(y).clip(0, self.shape[0]).astype(int), np.ceil(x).clip(0, self.shape[1])
        top, bottom, left, right = row_at.min(), row_at.max(), int(column_at.min()), int(column_at.max())
        crossed = np.abs(np.diff(row_at)) * (np.diff(ring_of) == 0)
        edge = np.repeat(np.arange(len(crossed)), crossed)
        row = (
            np.minimum(row_at[edge], row_at[edge + 1])
            + np.arange(len(edge))
            - (np.cumsum(crossed) - crossed)[edge]
        )
        column = x[edge] + (row - y[edge]) * (x[edge + 1] - x[edge]) / (y[edge + 1] - y[edge])
        # Each edge flips the cells east of where it crosses their row.
        flips = np.zeros((bottom - top, right - left + 1), np.bool_)
        np.logical_xor.at(flips, (row - top, np.ceil(column).clip(left, right).astype(int) - left), True)
        return (slice(top, bottom), slice(left, right)), np.logical_xor.accumulate(flips, axis=1)[:, :-1]

    def in_discs(self, centres_m: Floats, radii_m: Floats) -> Mask:
        """The cells whose centres lie in any of them."""
        rows, columns = self.shape
        x, y = ((centres_m - (self.west_m, self.south_m)) / self.side_m - 0.5).T
        radii = radii_m / self.side_m
        # Along each row, 1 where a disc begins and -1 where it ends.
        steps = np.zeros((rows, columns + 1), np.int32)
        row, end = (np.ceil(y + side * radii).clip(0, rows).astype(int) for side in (-1, 1))
        while (left := row < end).any():
            x, y, radii, row, end = (each[left] for each in (x, y, radii, row, end))
            half = np.sqrt(np.maximum(radii**2 - (row - y) ** 2, 0))
            for side in (-1, 1):
                np.subtract.at(steps, (row, np.ceil(x + side * half).clip(0, columns).astype(int)), side)
            row += 1
        return np.asarray(steps.cumsum(axis=1, dtype=np.int32)[:, :-1] > 0)

    def simplified(self, masks: Sequence[Mask]) -> tuple["Cells", list[Mask]]:
        """Disjoint masks, on cells large enough to make few patches. Of those in a cell, the last has it."""
        import cv2

        cells, kept = self, list(masks)
        while (
            sum(cv2.connectedComponents(one.view(np.uint8), connectivity=4)[0] for one in kept) > MAX_PATCHES
        ):
            rows, columns = (math.ceil(count / 2) for count in cells.shape)
            cells = replace(cells, side_m=2 * cells.side_m, shape=(rows, columns))
            taken = np.zeros(cells.shape, np.bool_)
            for index in reversed(range(len(kept))):
                even = np.pad(kept[index], [(0, count % 2) for count in kept[index].shape])
                pairs = even[::2] | even[1::2]
                kept[index] = (pairs[:, ::2] | pairs[:, 1::2]) & ~taken
                taken |= kept[index]
        return cells, kept

    def outlines(self, mask: Mask, smoothing_m: float) -> list[list[list[tuple[float, float]]]]:
        """The marked cells as GeoJSON's polygons: rings of longitude and latitude, the outer one first."""
        from rasterio.features import shapes  # GDAL takes a third of a second to load.
        from rasterio.transform import Affine

        transform = Affine(self.side_m, 0, self.west_m, 0, self.side_m, self.south_m)
        traced = shapes(mask.view(np.uint8), mask, transform=transform)
        stepped = np.array([shapely.geometry.shape(outline) for outline, _ in traced], object)
        # GeoJSON's outer rings run anticlockwise, against the normal form's.
        smooth = shapely.reverse(shapely.normalize(shapely.simplify(stepped, smoothing_m)))
        rings, polygon_of = shapely.get_rings(smooth, return_index=True)
        lat, lon = self.plane.lat_lon(shapely.get_coordinates(rings))
        vertices = zip(lon.round(7).tolist(), lat.round(7).tolist(), strict=True)
        polygons: list[list[list[tuple[float, float]]]] = [[] for _ in smooth]
        for polygon, count in zip(polygon_of, shapely.get_num_coordinates(rings), strict=True):
            polygons[polygon].append(list(islice(vertices, count)))
        return polygons
