"""Decides when a frame of a stream is searched whole, and which ground would otherwise never be."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_agent.pipeline.motion import Points, Step, Travel, inside
from sweep_core.geo.registration import Homography, map_points
from sweep_core.inference.tiling import Region


class Pace(NamedTuple):
    looks_per_pass: int
    """How often a patch of ground is taken on its way through the picture, each time from a new angle."""
    revisit_s: float
    """For a hover."""
    blind_revisit_s: float
    """For when neither the pose nor the pictures say how the ground is moving."""


SEARCH_PACE = Pace(4, 2.0, 0.25)
SHARP = 0.6
PATIENCE = 1.5
"""How many times the usual interval may go by in waiting for a sharp frame."""
_REMEMBERED_REGIONS = 48


class Schedule:
    def __init__(self, pace: Pace) -> None:
        self._pace = pace
        self._travel = Travel()
        self._step: Homography | None = None
        self._last_was_blurred = False
        self._seen: deque[tuple[Homography, Region]] = deque(maxlen=_REMEMBERED_REGIONS)
        """What the detector saw, each with the way from this frame's pixels back to that frame's."""

    def advance(self, step: Step) -> None:
        self._travel.advance(step)
        self._step = step.homography
        if step.homography is None:
            self._seen.clear()
            return
        back = np.linalg.inv(step.homography)
        self._seen = deque(((to_then @ back, region) for to_then, region in self._seen), _REMEMBERED_REGIONS)

    def is_due(self, size: NDArray[np.float64], time_s: float, sharpness: float) -> bool:
        revisit_s = self._pace.blind_revisit_s if self._travel.unknown else self._pace.revisit_s
        waited = (time_s - self._travel.marked_s) / revisit_s
        need = max(waited, self._travel.frames(size) * self._pace.looks_per_pass)
        if sharpness < SHARP:
            return need >= PATIENCE
        return need >= 1 or self._last_was_blurred

    def searched_whole(self, size: NDArray[np.float64], time_s: float, sharpness: float) -> None:
        self._travel.mark(time_s)
        self._last_was_blurred = sharpness < SHARP
        self.searched([(0, 0, int(size[0]), int(size[1]))])

    def searched(self, regions: Iterable[Region]) -> None:
        self._seen.extend((np.eye(3), region) for region in regions)

    def leaving_unseen(self, size: NDArray[np.float64], person_px: float, spacing_px: float) -> Points:
        """Places on the frame's rim that came in after the last search and are going out again.

        This happens in a turn, and when the aircraft flies crabwise in a wind.
        """
        if self._step is None:
            return np.empty((0, 2))
        rim = _rim(size, person_px, spacing_px)
        rim = rim[~inside(map_points(self._step, rim), size, person_px - 0.25)]
        for to_then, (x0, y0, x1, y1) in reversed(self._seen):
            if not len(rim):
                break
            then = map_points(to_then, rim) - (x0, y0)
            rim = rim[~inside(then, np.array([x1 - x0, y1 - y0], np.float64), person_px / 2)]
        return rim


def _rim(size: NDArray[np.float64], inset_px: float, spacing_px: float) -> Points:
    width, height = size
    across, down = (np.arange(spacing_px / 2, length, spacing_px) for length in size)
    return np.array(
        [(x, y) for x in across if inset_px <= x <= width - inset_px for y in (inset_px, height - inset_px)]
        + [(x, y) for y in down if inset_px <= y <= height - inset_px for x in (inset_px, width - inset_px)]
    ).reshape(-1, 2)
