"""What edges say about a change: a mover brings its own, and its trail and its ghost do not."""

import cv2
import numpy as np
from numba import njit

from fog_pipeline.depth import Plane
from fog_pipeline.masks import Region
from sweep_core.records.frame import Image

GHOST_EDGE_RATIO = 1.3
_EDGE_WINDOW_PX = 11
_SQUARE = np.ones((3, 3), np.uint8)


def edge_strength(plane: Image) -> Image:
    """The range of values among each pixel and its neighbours."""
    return np.asarray(cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, _SQUARE), np.uint8)


def weigh_by_edges(density: Plane, edges: Image, usual_edges: Plane, counts: Image, floor: float) -> None:
    """Lowers the density where there are more edges than usual, and raises it where there are fewer.

    Changes `density`, and `usual_edges`, which is the mean over as many frames as `counts` says.
    """
    nearby = np.asarray(cv2.blur(edges, (_EDGE_WINDOW_PX, _EDGE_WINDOW_PX)), np.uint8)
    _weigh(density.ravel(), nearby.ravel(), usual_edges.ravel(), counts.ravel(), np.float32(floor))


def is_ghost(region: Region, luma: Image, background: Image) -> bool:
    """Whether something left this place: then the outline is in the background, and not in the frame."""
    outline = edge_strength(region.mask)
    before, now = (cv2.mean(edge_strength(plane), outline)[0] for plane in (background, luma))
    return bool(before > GHOST_EDGE_RATIO * now)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _weigh(density: Plane, edges: Image, usual: Plane, counts: Image, floor: np.float32) -> None:
    for i in range(len(density)):
        now, count = np.float32(edges[i]), np.float32(counts[i])
        before = usual[i] if count > 0 else now
        density[i] *= np.sqrt((before + floor) / (now + floor))
        usual[i] = before + (now - before) / (count + np.float32(1))
