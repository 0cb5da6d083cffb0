"""How much to enlarge or shrink each part of a frame, so that people have the size that the model expects."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sweep_core.geo.terrain import Terrain
from sweep_core.geo.view import View
from sweep_core.inference.detector import OVERLAP_PERSONS
from sweep_core.inference.scales import SCALES, SMALLEST_SHARE, scale_without_pose, sufficient_scale
from sweep_core.inference.tiling import Region
from sweep_core.records.frame import Frame
from sweep_core.records.pose import Pose
from sweep_core.search import PERSON_LENGTH_M

# A network finds people of up to this many times its best size.
LARGEST_SHARE = 3.0
# People in one band differ in size by at most this factor.
BAND_SPREAD = 2.0
# With no terrain model the ground may lie this far below take-off, and its people be smaller than they seem.
UNSEEN_DROP_M = 30.0
# The most that a part can want and still be left at its own size.
UNSCALED = 0.999 / SMALLEST_SHARE
ROWS = 12
COLUMNS = 5


def scaled_regions(frame: Frame, terrain: Terrain | None, person_px: float) -> list[tuple[Region, float]]:
    """Regions that cover the whole frame, each with its scale. An oblique view is cut into bands.

    Sky is searched too, unscaled, since the angle that calls it sky may be wrong.
    """
    height, width = frame.image.shape[:2]
    if frame.camera is None or frame.pose is None:
        return [((0, 0, width, height), scale_without_pose(frame.image, frame.spectrum, person_px))]
    edges = np.linspace(0, height, ROWS + 1).round().astype(int).tolist()
    grid = np.dstack(np.meshgrid(np.linspace(0, width - 1, COLUMNS), edges)).reshape(-1, 2)
    metres_per_px = View(frame.camera, frame.pose, terrain).metres_per_pixel(grid).reshape(-1, COLUMNS)
    exact = person_px / PERSON_LENGTH_M * metres_per_px
    cautious = np.maximum(exact, np.minimum(exact * _doubt(frame.pose, terrain), 1))
    # Each row of the grid needs what the further of its two edges does; at the horizon, all there is.
    sky = np.isnan(cautious)
    cells = np.where(
        sky[:-1] != sky[1:], math.inf, np.nan_to_num(np.maximum(cautious[:-1], cautious[1:]), nan=UNSCALED)
    )
    wanted = np.minimum(cells.max(axis=1), SCALES[-1] / SMALLEST_SHARE)

    regions: list[tuple[Region, float]] = []
    for rows in _bands(wanted):
        scale = sufficient_scale(wanted[rows].max())
        margin = math.ceil(OVERLAP_PERSONS * person_px / scale / 2)
        region = (0, max(0, edges[rows[0]] - margin), width, min(height, edges[rows[-1] + 1] + margin))
        regions.append((region, scale))
        # Caution, or a tilted horizon, can leave near people too large: they get a small second pass.
        nearest = float(np.nan_to_num(exact[rows[0] : rows[-1] + 2], nan=math.inf).min())
        if scale > LARGEST_SHARE * nearest and sufficient_scale(nearest) < scale:
            regions.append((region, sufficient_scale(nearest)))
    return regions


def _doubt(pose: Pose, terrain: Terrain | None) -> float:
    """By what factor the ground may be further away than it is taken to be."""
    if terrain is not None and np.isfinite(terrain.heights(pose.lat, pose.lon)).all():
        return 1
    return 1 + UNSEEN_DROP_M / max(pose.height_above_takeoff_m or 0, 1)


def _bands(wanted: NDArray[np.float64]) -> Sequence[list[int]]:
    bands: list[list[int]] = [[]]
    for row in range(len(wanted)):
        together = wanted[[*bands[-1], row]]
        if together.max() > BAND_SPREAD * together.min():
            bands.append([])
        bands[-1].append(row)
    return bands
