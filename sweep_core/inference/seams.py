"""Joins the boxes of overlapping tiles, so that a person on a seam is one whole box."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sweep_core.inference.boxes import Boxes, areas, intersections, iou
from sweep_core.inference.tiling import Tile
from sweep_core.records.detections import Detections

SAME_PERSON_IOU = 0.45
FRAGMENT_INSIDE_SHARE = 0.7
# A network ends the box of a person who leaves the tile about this near to the edge.
EDGE_PX = 4


@dataclass
class _Candidates:
    boxes: Boxes
    windows: Boxes
    """What each box's tile saw."""
    cut: NDArray[np.bool_]


def join_tiles(
    tiles: Sequence[Tile], found: Sequence[Detections], frame_width: int, frame_height: int
) -> Detections:
    """One list for the frame, best first, from each tile's own list in the frame's pixels."""
    everything = Detections.joined(found)
    if len(tiles) < 2 or not len(everything):
        return everything
    source = np.repeat(np.arange(len(tiles)), [len(part) for part in found])
    tile_table = np.array(tiles, np.float32)
    windows, scales = tile_table[source, :4], tile_table[source, 4:]
    inner_edge = windows != np.array([0, 0, frame_width, frame_height])
    cut = (inner_edge & (np.abs(everything.xyxy - windows) * scales < EDGE_PX)).any(axis=1)
    candidates = _Candidates(everything.xyxy.copy(), windows, cut)
    scores = everything.scores.copy()

    # Only a box that reaches into a second tile can have been seen twice.
    reach = areas(intersections(everything.xyxy[:, None], tile_table[None, :, :4])) > 0
    waiting = reach.sum(axis=1) > 1
    kept = np.ones(len(scores), np.bool_)
    for index in np.lexsort((-scores, cut)):
        if not waiting[index]:
            continue
        waiting[index] = False
        while len(twins := _twins(candidates, index, np.flatnonzero(waiting & (source != source[index])))):
            waiting[twins] = kept[twins] = False
            scores[index] = max(scores[index], scores[twins].max())
            if not cut[index]:
                break
            # Larger than the overlap: no tile saw it whole, so its parts add up, and may reach further tiles.
            for table in (candidates.boxes, candidates.windows):
                parts = table[[index, *twins]]
                table[index] = (*parts[:, :2].min(axis=0), *parts[:, 2:].max(axis=0))
    joined = Detections(candidates.boxes[kept], scores[kept])
    return joined[np.argsort(-joined.scores, kind="stable")]


def _twins(candidates: _Candidates, index: int, others: NDArray[np.intp]) -> NDArray[np.intp]:
    """Those of the others that show the same person, judged on the ground that both tiles saw."""
    box = candidates.boxes[index]
    others = others[areas(intersections(box, candidates.boxes[others])) > 0]
    boxes = candidates.boxes[others]
    both_saw = intersections(candidates.windows[index], candidates.windows[others])
    alike = iou(intersections(box, both_saw), intersections(boxes, both_saw)) > SAME_PERSON_IOU
    inside = areas(intersections(box, boxes)) > FRAGMENT_INSIDE_SHARE * areas(boxes)
    return others[alike | (inside & candidates.cut[others])]
