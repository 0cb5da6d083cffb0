"""Merges sightings into hits: the one rule for `scan` and for the station.

A sighting joins the hit that its error radius and its colours fit best, unless the two were seen in one
frame. Only the hits in the neighbouring cells of a fixed grid are looked at, and a hit is placed by its
best few sightings, so the cost of a sighting does not grow with the number stored.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sweep_core.geo.geodesy import metres_per_degree
from sweep_core.geo.locate import triangulated
from sweep_core.records.base import Box, derived_id
from sweep_core.records.sighting import Position, Ray, Sighting, SightingKind
from sweep_core.search.appearance import difference
from sweep_core.search.matching import cheapest_matching

REACH_M = 40.0
"""However wide their radii, things further apart than this stay apart."""
MAX_EVIDENCE = 12
SIGMAS_IN_RADIUS = 2.146
GATE = 13.8
"""The squared distance, in sigmas, within which 999 in 1000 second looks at one thing fall."""
SAME_LOOK = 0.25
DIFFERENT_LOOK = 0.75
SAME_BOX_IOU = 0.7
"""Above any detector's suppression threshold: two such boxes in a frame come from searching it twice."""
STRONGER_BY = 0.3
CLUE_RANK = 0.1

_ROW_DEG = REACH_M / 110_000


class Evidence(NamedTuple):
    """What a hit keeps of a sighting."""

    sighting_id: str
    score: float
    kind: SightingKind
    position: Position | None
    appearance: bytes
    ray: Ray | None = None
    """Of a single look. A tracked sighting has triangulated its own."""

    @property
    def strength(self) -> float:
        """Any person that the detector saw comes before any movement or clue."""
        return self.score + (self.kind == "person")

    @staticmethod
    def of(sighting: Sighting) -> "Evidence":
        ray = sighting.looks[0].ray if len(sighting.looks) == 1 else None
        return Evidence(
            sighting.id, sighting.score, sighting.kind, sighting.position, sighting.appearance, ray
        )


@dataclass(eq=False)
class Hit:
    id: str
    closed: bool = False
    """Dismissed or dealt with, so that nobody would notice a sighting that joined it."""
    members: set[str] = field(default_factory=set)
    evidence: list[Evidence] = field(default_factory=list)
    """The best sightings, best first."""
    position: Position | None = None

    @property
    def best_sighting_id(self) -> str:
        return self.evidence[0].sighting_id

    @property
    def score(self) -> float:
        return self.evidence[0].score

    @property
    def kind(self) -> SightingKind:
        return self.evidence[0].kind

    @property
    def rank(self) -> float:
        """The best score, raised by the next three. Looks at one thing err alike, so they count for less."""
        rank = 1 - (1 - self.score) * math.prod(1 - 0.3 * other.score for other in self.evidence[1:4])
        return rank * (CLUE_RANK if self.kind == "clue" else 1)

    def weigh(self, evidence: Iterable[Evidence]) -> None:
        ordered = sorted(evidence, key=lambda one: (-one.strength, one.sighting_id))
        self.evidence = ordered[:MAX_EVIDENCE]
        self.position = _fused(self.evidence)


class Merger:
    """Holds every hit for `scan`. The station restores only what lies around the sightings in hand."""

    def __init__(self) -> None:
        self.hits: dict[str, Hit] = {}
        self.hit_of: dict[str, str] = {}
        self._cells: defaultdict[int, set[str]] = defaultdict(set)
        self._boxes: defaultdict[str, dict[str, Box]] = defaultdict(dict)
        self._apart: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, sightings: Iterable[Sighting]) -> None:
        """Places each sighting that has no hit yet. Those of one frame are matched together."""
        frames: defaultdict[str, dict[str, Sighting]] = defaultdict(dict)
        for sighting in sightings:
            if sighting.id not in self.hit_of:
                frames[sighting.looks[0].frame_id if sighting.looks else sighting.id][sighting.id] = sighting
        for together in frames.values():
            self._add_frame(list(together.values()))

    def still_fits(self, sighting: Sighting, hit: Hit) -> bool:
        """Whether a new revision of a sighting agrees with the rest of its hit."""
        rest = Hit(hit.id)
        rest.weigh(one for one in hit.evidence if one.sighting_id != sighting.id)
        same, barred = self._frame_mates(sighting)
        return hit.id in same or (hit.id not in barred and _cost(sighting, rest) < GATE)

    def forget(self, hit: Hit) -> None:
        del self.hits[hit.id]
        if hit.position:
            self._cells[cell_of(hit.position)].discard(hit.id)

    def reweigh(self, hit: Hit, evidence: Iterable[Evidence]) -> None:
        if hit.id in self.hits:
            self.forget(hit)
        hit.weigh(evidence)
        self.restore_hit(hit)

    def restore_hit(self, hit: Hit) -> None:
        self.hits[hit.id] = hit
        if hit.position:
            self._cells[cell_of(hit.position)].add(hit.id)

    def restore_box(self, frame_id: str, sighting_id: str, box: Box) -> None:
        self._boxes[frame_id][sighting_id] = box

    def restore_apart(self, first_id: str, second_id: str) -> None:
        self._apart[first_id].add(second_id)
        self._apart[second_id].add(first_id)

    def join(self, sighting: Sighting, hit: Hit) -> None:
        """Puts the sighting, or its new revision, in the hit without asking whether it fits."""
        hit.members.add(sighting.id)
        others = (one for one in hit.evidence if one.sighting_id != sighting.id)
        self.reweigh(hit, [*others, Evidence.of(sighting)])
        self.hit_of[sighting.id] = hit.id
        for look in sighting.looks:
            self.restore_box(look.frame_id, sighting.id, look.box)
        for other_id in sighting.apart_from:
            self.restore_apart(sighting.id, other_id)

    def _add_frame(self, sightings: list[Sighting]) -> None:
        columns: dict[str, int] = {}
        pairs: list[tuple[int, int, float]] = []
        for row, sighting in enumerate(sightings):
            same, barred = self._frame_mates(sighting)
            near = sorted(self._near(sighting.position) - barred)
            costs = {hit_id: _cost(sighting, self.hits[hit_id]) for hit_id in near}
            costs.update(dict.fromkeys(sorted(same), -GATE))
            pairs += [
                (row, columns.setdefault(hit_id, len(columns)), cost)
                for hit_id, cost in costs.items()
                if cost < GATE
            ]
        # A frame's error moves all its boxes alike, and the least sum of squares is blind to such a shift.
        matched, hit_ids = _matched(pairs, len(sightings), len(columns)), list(columns)
        for row, sighting in enumerate(sightings):
            hit = self.hits[hit_ids[matched[row]]] if row in matched else Hit(derived_id("hit", sighting.id))
            self.join(sighting, hit)

    def _near(self, position: Position | None) -> set[str]:
        cells = cells_around(position) if position else ()
        return {hit_id for cell in cells for hit_id in self._cells.get(cell, ())}

    def _frame_mates(self, sighting: Sighting) -> tuple[set[str], set[str]]:
        """The hits that hold one of this sighting's very boxes, and those that hold another box beside it."""
        same: set[str] = set()
        others = {*sighting.apart_from, *self._apart.get(sighting.id, ())}
        for look in sighting.looks:
            for other_id, box in self._boxes.get(look.frame_id, {}).items():
                (same if _overlap(look.box, box) >= SAME_BOX_IOU else others).add(other_id)
        same_hits, barred = (
            {self.hit_of[other_id] for other_id in ids if other_id != sighting.id and other_id in self.hit_of}
            for ids in (same - others, others)
        )
        return same_hits - barred, barred


def _matched(pairs: list[tuple[int, int, float]], rows: int, columns: int) -> dict[int, int]:
    if len(pairs) == columns == len({row for row, _, _ in pairs}):  # Nobody has a choice or a rival.
        return {row: column for row, column, _ in pairs}
    matrix = np.full((rows, columns), np.inf)
    for row, column, cost in pairs:
        matrix[row, column] = cost
    return cheapest_matching(matrix, GATE)


def cell_of(position: Position) -> int:
    return _cell(math.floor(position.lat / _ROW_DEG), position.lon, 0)


def cells_around(position: Position) -> set[int]:
    """The cells that hold everything within `REACH_M`, across the 180th meridian too."""
    row = math.floor(position.lat / _ROW_DEG)
    return {_cell(row + north, position.lon, east) for north in (-1, 0, 1) for east in (-1, 0, 1)}


def _cell(row: int, lon: float, steps_east: int) -> int:
    columns = _columns_in(row)
    return row * 2**20 + (math.floor((lon + 180) / 360 * columns) + steps_east) % columns


@lru_cache(maxsize=4096)
def _columns_in(row: int) -> int:
    return max(1, int(360 / _ROW_DEG * math.cos(math.radians((abs(row) + 2) * _ROW_DEG))))


def place_cost(position: Position, lat: float, lon: float, radius_m: float) -> float:
    """Squared sigmas from the position to another place; infinite out of reach."""
    distance_m = abs(_offset_m(position, lat, lon))
    sigmas = distance_m * SIGMAS_IN_RADIUS / math.hypot(radius_m, position.radius_m)
    return sigmas * sigmas if sigmas * sigmas < GATE and distance_m <= REACH_M else math.inf


def _offset_m(origin: Position, lat: float, lon: float) -> complex:
    """East and north, good to a millimetre within reach. On so few numbers, NumPy takes 20 times as long."""
    east_m, north_m = _metres_per_degree(round(origin.lat * 1000))
    return complex(((lon - origin.lon + 180) % 360 - 180) * east_m, (lat - origin.lat) * north_m)


@lru_cache(maxsize=4096)
def _metres_per_degree(thousandths: int) -> tuple[float, float]:
    east_m, north_m = metres_per_degree(thousandths / 1000)
    return float(east_m), float(north_m)


def _cost(sighting: Sighting, hit: Hit) -> float:
    """How badly the sighting fits the hit, in squared sigmas."""
    if not (sighting.position and (place := hit.position)):
        return math.inf
    cost = place_cost(sighting.position, place.lat, place.lon, place.radius_m)
    return cost + _look_cost(sighting, hit) if cost < GATE else cost


def _look_cost(sighting: Sighting, hit: Hit) -> float:
    differences = (difference(sighting.appearance, one.appearance) for one in hit.evidence[:4])
    least = min((one for one in differences if one is not None), default=None)
    if hit.closed:
        # A reviewer who dismissed a faint look has not judged a much stronger one.
        stronger = sighting.score > hit.score + STRONGER_BY or sighting.kind != hit.kind
        return 0 if least is not None and least <= SAME_LOOK and not stronger else math.inf
    return GATE * (max(0, (least or 0) - SAME_LOOK) / (DIFFERENT_LOOK - SAME_LOOK)) ** 2


def _fused(evidence: Sequence[Evidence]) -> Position | None:
    located = [(one.position, one.score) for one in evidence if one.position]
    if len(located) < 2:
        return located[0][0] if located else None
    rays = [one.ray for one in evidence if one.position and one.ray]
    if len(rays) == len(located) and (crossing := triangulated(rays, [place for place, _ in located])):
        return crossing
    best = located[0][0]
    least_m = max(0.01, min(place.radius_m for place, _ in located))
    weights = [((score + 0.01) * least_m / max(place.radius_m, least_m)) ** 2 for place, score in located]
    total = sum(weights)
    shares = [
        (weight / total, _offset_m(best, place.lat, place.lon), place.radius_m)
        for weight, (place, _) in zip(weights, located, strict=True)
    ]
    centre_m = sum(share * offset_m for share, offset_m, _ in shares)
    scatter_m = math.sqrt(sum(share * abs(offset_m - centre_m) ** 2 for share, offset_m, _ in shares))
    east_m, north_m = _metres_per_degree(round(best.lat * 1000))
    return Position(
        lat=min(90, max(-90, best.lat + centre_m.imag / north_m)),
        lon=(best.lon + centre_m.real / east_m + 180) % 360 - 180,
        alt_amsl_m=best.alt_amsl_m,
        # One flight's looks share its compass, lens and height errors, so more do not shrink the radius.
        radius_m=max(
            sum(share * radius_m for share, _, radius_m in shares),
            scatter_m * SIGMAS_IN_RADIUS / math.sqrt(2),
        ),
    )


def _overlap(first: Box, second: Box) -> float:
    width = min(first[0] + first[2], second[0] + second[2]) - max(first[0], second[0])
    height = min(first[1] + first[3], second[1] + second[3]) - max(first[1], second[1])
    if width <= 0 or height <= 0:
        return 0
    return width * height / (first[2] * first[3] + second[2] * second[3] - width * height)
