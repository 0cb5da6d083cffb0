"""Follows each thing on the ground through the frames of one pass.

A track is a place on the ground plane, held as the pixel where that place lies in the newest frame. It
so needs no position on the map, and carries on unbroken when the pose comes and goes.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_agent.pipeline.motion import Points, Step, inside
from sweep_core.geo.registration import map_points
from sweep_core.records.detections import Detections

# One sigma of how far a box may be from where it is expected, by cause.
BOX_ERROR_LENGTHS = 0.4
WALKING_LENGTHS_PER_S = 0.8
POSE_ERROR_FRAMES = 0.008
BLIND_FRAMES_PER_S = 0.2
TRAVEL_ERROR_SHARE = 0.04
PARALLAX_SHARE = 0.12
"""Along the line of travel only: the thing may lie above or below the plane."""
GATE_SIGMAS = 2.5
LONGEST_WALK_S = 1.0

OUT_OF_VIEW_S = 1.5
LONGEST_BLIND_S = 0.6
"""After so long with no measured motion, a box in the same place may be somebody else."""
MAX_VOTERS = 200


@dataclass(eq=False)
class Track:
    centre: NDArray[np.float64]
    length_px: float
    seen_s: float
    seen_centre: NDArray[np.float64]
    looked_s: float
    """When the detector last covered this place, whatever it found."""
    in_view_s: float
    established: bool = False
    """It has been reported, and so has first claim on a box."""
    misses: int = 0
    """Looks in a row that found nothing here."""
    blind_s: float = 0
    """For how long since it was seen the motion of the ground was unknown."""


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._time_s = 0.0

    def advance(self, step: Step, size: NDArray[np.float64], time_s: float) -> list[Track]:
        """Carries the tracks into a new frame. Returns those whose pass is over, which it forgets."""
        blind_s, self._time_s = (time_s - self._time_s) * (step.homography is None), time_s
        if not self.tracks:
            return []
        centres = np.array([track.centre for track in self.tracks])
        if step.homography is not None:
            centres = map_points(step.homography, centres)
        in_view, near_view = inside(centres, size).tolist(), inside(centres, size, -size).tolist()
        ended = []
        for track, centre, visible, near in zip(self.tracks, centres, in_view, near_view, strict=True):
            track.centre = centre
            track.blind_s += blind_s
            adrift = step.skipped_ground or track.blind_s > LONGEST_BLIND_S
            if visible:
                track.in_view_s = time_s
            if adrift or not near or time_s - track.in_view_s > OUT_OF_VIEW_S:
                ended.append(track)
        self.forget(ended)
        return ended

    def forget(self, tracks: list[Track]) -> None:
        gone = set(tracks)
        self.tracks = [track for track in self.tracks if track not in gone]

    def match(
        self, boxes: Detections, faint: NDArray[np.bool_], size: NDArray[np.float64], time_s: float
    ) -> list[Track]:
        """The track of each box, new where none fits. Two boxes never share one."""
        centres, lengths = boxes.centres.astype(np.float64), boxes.xywh[:, 2:].max(axis=1).tolist()
        pairs = self._pairs(centres, faint, size, time_s) if self.tracks and len(boxes) else {}
        matched = []
        for row, (centre, length_px) in enumerate(zip(centres, lengths, strict=True)):
            if row in pairs:
                track = self.tracks[pairs[row]]
                track.centre = track.seen_centre = centre
                track.length_px = (track.length_px + length_px) / 2
                track.seen_s, track.misses, track.blind_s = time_s, 0, 0
            else:
                track = Track(centre, length_px, time_s, centre, time_s, time_s)
                self.tracks.append(track)
            matched.append(track)
        return matched

    def _pairs(
        self, centres: Points, faint: NDArray[np.bool_], size: NDArray[np.float64], time_s: float
    ) -> dict[int, int]:
        offsets = centres[:, None] - np.array([track.centre for track in self.tracks])
        precisions = np.linalg.inv([_covariance(track, size.max(), time_s) for track in self.tracks])
        # A faint box beside a clear one must not take its track, and leave the clear one to start a second.
        handicaps = np.add.outer(1.0 * faint, [not track.established for track in self.tracks])
        pairs = _nearest_first(offsets, precisions, handicaps)
        if len(pairs) < 2:
            return pairs
        # An error of the pose moves every box alike, which in a group would pair each with a neighbour.
        tolerance_px = BOX_ERROR_LENGTHS * float(np.median([track.length_px for track in self.tracks]))
        shifted = _nearest_first(
            offsets - _common_shift(offsets, precisions, tolerance_px), precisions, handicaps
        )
        return shifted if len(shifted) >= len(pairs) else pairs


def _covariance(track: Track, frame_px: float, time_s: float) -> NDArray[np.float64]:
    travel = track.centre - track.seen_centre
    # Someone long unseen is far likelier to be lying still, and missed, than to have walked off.
    walked = WALKING_LENGTHS_PER_S * min(time_s - track.seen_s, LONGEST_WALK_S)
    variance = (
        (BOX_ERROR_LENGTHS**2 + walked**2) * track.length_px**2
        + (POSE_ERROR_FRAMES**2 + (BLIND_FRAMES_PER_S * track.blind_s) ** 2) * frame_px**2
        + TRAVEL_ERROR_SHARE**2 * (travel @ travel)
    )
    return np.asarray(variance * np.eye(2) + PARALLAX_SHARE**2 * np.outer(travel, travel))


def _sigmas_squared(offsets: NDArray[np.float64], precisions: NDArray[np.floating]) -> NDArray[np.float64]:
    return np.asarray(np.einsum("bti,tij,btj->bt", offsets, precisions, offsets))


def _common_shift(
    offsets: NDArray[np.float64], precisions: NDArray[np.floating], tolerance_px: float
) -> NDArray[np.float64]:
    """The offset that most pairs of box and track agree on, and of equals the least."""
    possible = offsets[_sigmas_squared(offsets, precisions) < GATE_SIGMAS**2]
    possible = possible[np.argsort(np.hypot(*possible.T))[:MAX_VOTERS]]
    agreeing = np.linalg.norm(possible[:, None] - possible, axis=2) <= tolerance_px
    return np.asarray(possible[agreeing[agreeing.sum(axis=1).argmax()]].mean(axis=0))


def _nearest_first(
    offsets: NDArray[np.float64], precisions: NDArray[np.floating], handicaps: NDArray[np.float64]
) -> dict[int, int]:
    """Box to track, from (boxes, tracks, 2) offsets."""
    sigmas_squared = _sigmas_squared(offsets, precisions)
    rows, columns = np.nonzero(sigmas_squared < GATE_SIGMAS**2)
    # The vaguer a track's place, the less its nearness to a box says.
    costs = sigmas_squared + handicaps - np.log(np.linalg.det(precisions))
    order = np.argsort(costs[rows, columns], kind="stable")
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return pairs
