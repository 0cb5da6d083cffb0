"""The report's sketch of the ground seen and the hits on it, in metres east and south."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sweep_core.geo.geodesy import to_local
from sweep_core.records.footprint import Footprint
from sweep_core.search.merging import Hit

MAX_OUTLINES = 1500


@dataclass(frozen=True)
class Pin:
    number: int
    x_m: float
    y_m: float
    radius_m: float


@dataclass(frozen=True)
class SketchMap:
    left_m: float
    top_m: float
    side_m: float
    outlines: list[str]
    """As SVG lists of points."""
    thinned: bool
    pins: list[Pin]

    @property
    def bar_m(self) -> float:
        """A round length of about a quarter of the map."""
        decade = 10.0 ** math.floor(math.log10(self.side_m / 4))
        return max(step * decade for step in (1, 2, 5) if step * decade <= self.side_m / 4)


def sketch_map(footprints: Iterable[Footprint], hits: Sequence[Hit]) -> SketchMap | None:
    rings: list[np.ndarray] = []
    step = 1
    for count, seen in enumerate(footprints):
        if count % step == 0:
            rings.append(np.array(seen.outline))
        if len(rings) > MAX_OUTLINES:
            rings, step = rings[::2], step * 2
    located = [(number, hit.position) for number, hit in enumerate(hits, 1) if hit.position]
    rings.append(np.array([(place.lon, place.lat) for _, place in located]).reshape(-1, 2))
    if not len(rings[0]):
        return None
    origin_lon, origin_lat = rings[0][0]
    *outlines, points = shapes = [
        np.column_stack(to_local(ring[:, 1], ring[:, 0], origin_lat, origin_lon)) * (1, -1) for ring in rings
    ]
    low, high = np.vstack(shapes).min(axis=0), np.vstack(shapes).max(axis=0)
    side_m = 1.15 * max(float((high - low).max()), 20)
    left_m, top_m = ((low + high - side_m) / 2).tolist()
    return SketchMap(
        left_m,
        top_m,
        side_m,
        [" ".join(f"{x:.1f},{y:.1f}" for x, y in outline.tolist()) for outline in outlines],
        step > 1,
        [
            Pin(number, x, y, place.radius_m)
            for (number, place), (x, y) in zip(located, points.tolist(), strict=True)
        ],
    )
