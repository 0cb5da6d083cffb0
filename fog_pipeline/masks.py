"""From a map of densities to whole regions."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from fog_pipeline.depth import Plane
from sweep_core.records.frame import Image

MIN_AREA_PX = 7
MAX_REGIONS = 200
SURE_SHARE = 0.77
"""A region is kept only if part of it is below this share of the threshold."""
BORDER_PX = 8
_CONVEX_BELOW_PX = 400
_CLOSING_SHARE = 0.25
_MAX_REACH_PX = 15
_GAP = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))


@dataclass(frozen=True)
class Region:
    rows: slice
    columns: slice
    mask: Image
    """255 inside the region. It covers `rows` and `columns`, which leave a border around the region."""

    @property
    def box(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom."""
        left, top, width, height = cv2.boundingRect(self.mask)
        left, top = left + self.columns.start, top + self.rows.start
        return left, top, left + width, top + height


def find_regions(density: Plane, threshold: float) -> list[Region]:
    """The largest regions below the threshold, with their gaps closed and their holes filled."""
    smooth = cv2.GaussianBlur(cv2.convertScaleAbs(density, alpha=255), (3, 3), 0)
    sure = 255 * SURE_SHARE * threshold
    if smooth.min() >= sure:
        return []
    likely = cv2.threshold(smooth, 255 * threshold, 255, cv2.THRESH_BINARY_INV)[1]
    joined = cv2.medianBlur(cv2.morphologyEx(likely, cv2.MORPH_CLOSE, _GAP), 3)
    outlines = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    regions = []
    for outline in sorted(outlines, key=len, reverse=True)[:MAX_REGIONS]:
        left, top, width, height = cv2.boundingRect(outline)
        if smooth[top : top + height, left : left + width].min() < sure:
            regions.append(_filled(np.asarray(outline, np.int32), density.shape))
    return [region for region in regions if cv2.countNonZero(region.mask) >= MIN_AREA_PX]


def paint(regions: Iterable[Region], shape: tuple[int, ...]) -> Image:
    mask = np.zeros(shape, np.uint8)
    for region in regions:
        mask[region.rows, region.columns] |= region.mask
    return mask


def _filled(outline: NDArray[np.int32], shape: tuple[int, ...]) -> Region:
    """A small thing shows too little to have a shape, so it is taken to be convex."""
    left, top, width, height = cv2.boundingRect(outline)
    reach = min(round(_CLOSING_SHARE * min(width, height)) // 2, _MAX_REACH_PX)
    border = BORDER_PX + reach
    mask = np.zeros((height + 2 * border, width + 2 * border), np.uint8)
    drawn = cv2.convexHull(outline) if width * height < _CONVEX_BELOW_PX else outline
    cv2.drawContours(mask, [drawn], 0, (255,), cv2.FILLED, offset=(border - left, border - top))
    if reach:
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1, 2 * reach + 1))
        closed = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, disc)
        outer = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        cv2.drawContours(mask, outer, -1, (255,), cv2.FILLED)
    rows = slice(max(top - BORDER_PX, 0), min(top + height + BORDER_PX, shape[0]))
    columns = slice(max(left - BORDER_PX, 0), min(left + width + BORDER_PX, shape[1]))
    mask = mask[rows.start - top + border :, columns.start - left + border :]
    return Region(rows, columns, mask[: rows.stop - rows.start, : columns.stop - columns.start])
