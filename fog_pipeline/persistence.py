"""Tells movement that persists at one place on the ground from flicker."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sweep_core.geo.registration import Homography, map_points
from sweep_core.records.detections import Detections

MIN_SHOWINGS = 6
MIN_SPAN_S = 0.8
MAX_GAP_S = 1.0
"""A waving arm rests at each end of its swing, and passes where it has been before."""
ATTENTION_EVERY_S = 0.5
MAX_MOVERS = 12
"""More than this within a second is wind, water or parallax: they get attention, but none is reported."""
SCORES = (0.2, 0.6)


@dataclass
class _Mover:
    centre: NDArray[np.float64]
    side_px: float
    first_s: float
    last_s: float
    showings: int = 1
    attended_s: float = -np.inf


class MovementWatch:
    def __init__(self) -> None:
        self.crowded = False
        self._movers: list[_Mover] = []

    def update(
        self, boxes: NDArray[np.float32], step: Homography | None, time_s: float, least_side_px: float
    ) -> tuple[Detections, Detections]:
        """What is due a closer look, longest seen first, and what has persisted and shows in this frame.

        Regions within `least_side_px` of each other are parts of one mover, and no box is smaller than that.
        """
        self._movers = [m for m in self._movers if step is not None and 0 <= time_s - m.last_s <= MAX_GAP_S]
        if self._movers and step is not None:
            for known, centre in zip(self._movers, map_points(step, self._centres()), strict=True):
                known.centre = centre
        showing: list[_Mover] = []
        for box in boxes.astype(np.float64):
            centre, side_px = (box[:2] + box[2:]) / 2, max(least_side_px, *(box[2:] - box[:2]))
            mover = self._nearest(centre, side_px)
            if mover is None:
                mover = _Mover(centre, side_px, time_s, time_s)
                self._movers.append(mover)
            elif any(mover is other for other in showing):
                continue
            else:
                mover.centre, mover.side_px, mover.last_s = centre, side_px, time_s
                mover.showings += 1
            showing.append(mover)
        showing.sort(key=lambda mover: -mover.showings)
        due = [mover for mover in showing if time_s - mover.attended_s >= ATTENTION_EVERY_S]
        for mover in due:
            mover.attended_s = time_s
        lasting = [
            m for m in showing if m.showings >= MIN_SHOWINGS and time_s - m.first_s >= MIN_SPAN_S - 1e-6
        ]
        self.crowded = len(self._movers) > MAX_MOVERS
        if self.crowded:
            # In a crowd, regions line up by chance, so what was seen in it counts for nothing.
            for mover in self._movers:
                mover.showings = 0
        return _detections(due), _detections([] if self.crowded else lasting)

    def _centres(self) -> NDArray[np.float64]:
        return np.array([mover.centre for mover in self._movers])

    def _nearest(self, centre: NDArray[np.float64], side_px: float) -> _Mover | None:
        if not self._movers:
            return None
        distances = np.hypot(*(self._centres() - centre).T)
        return self._movers[int(distances.argmin())] if distances.min() <= side_px else None


def _detections(movers: list[_Mover]) -> Detections:
    boxes = [[*(mover.centre - mover.side_px / 2), *(mover.centre + mover.side_px / 2)] for mover in movers]
    scores = np.interp([mover.showings for mover in movers], (MIN_SHOWINGS, 5 * MIN_SHOWINGS), SCORES)
    return Detections(np.array(boxes, np.float32).reshape(-1, 4), scores.astype(np.float32))
