"""What the looks at one track add up to: whether it is a sighting, and when that is worth sending again."""

import math
from datetime import datetime, timezone

from edge_agent.pipeline.search import NO_POSE, FrameSearch, sighting_id_of
from sweep_core.geo.geodesy import distance_m
from sweep_core.geo.locate import locate, locate_point, rays_of
from sweep_core.records.frame import Frame
from sweep_core.records.pose import Pose
from sweep_core.records.sighting import Look, Picture, Position, Sighting, SightingKind
from sweep_core.search.appearance import describe
from sweep_core.search.pictures import pictures_of

FAINT_SHARE = 0.4
"""A box down to this share of the threshold is not a detection, but earns its place a second look."""
STRONG_SHARE = 2 / 3
"""A look this far from the threshold towards certainty is reported with no second."""
CLEAR_SHARE = 1 / 3
CLEAR_LOOKS = 2
"""So many looks this far from the threshold towards certainty are reported, whatever the others showed."""
REFUTING_LOOKS = 3
SETTLING_LOOKS = 12
"""About a whole pass. A hover never ends, so it is judged after this many."""

MAX_LOOKS = 12
MAX_NEIGHBOURS = 16
BETTER_SCORE = 0.1
REVISION_PERIOD_S = 1.0
NEWSWORTHY_RADIUS_SHARE = 0.3
# How far apart two looks may place someone who lies still: by noise, and by an error in the ground's height.
STILL_RADIUS_SHARE = 0.3
STILL_BASELINE_SHARE = 0.5


class Evidence:
    def __init__(self, search: FrameSearch, threshold: float, first: Look, frame: Frame) -> None:
        self.id = sighting_id_of(first, search.detector.bundle.label)
        self.sent: Sighting | None = None
        self.scores: dict[SightingKind, float] = {"person": 0, "movement": 0}
        self.look_count = 0
        """By the detector, empty ones included."""
        self._clear_count = 0
        self._score_total = 0.0
        self._run_margin = 0.0
        """The most by which the latest few scores, however many are taken, add up to more than thresholds."""
        self._search, self._threshold = search, threshold
        self._time = frame.time or datetime.now(timezone.utc)
        self._time_trusted = frame.time is not None and frame.time_trusted
        self._looks: list[Look] = []
        self._only_cut = True
        self._best = self._to_picture = first
        self._unpictured: Frame | None = None
        self._pictured_rank = -math.inf
        self._best_rank = -math.inf
        self._appearance = b""
        self._unlocated_reason = NO_POSE
        self._neighbours: dict[str, None] = {}
        self._weighed_s = -math.inf
        self._changed = False

    @property
    def kind(self) -> SightingKind:
        return "movement" if self.scores["movement"] and not self._is_detection else "person"

    @property
    def _is_detection(self) -> bool:
        return self.scores["person"] >= self._threshold

    def add(self, look: Look, kind: SightingKind, frame: Frame) -> None:
        self.scores[kind] = max(self.scores[kind], look.score)
        if kind == "person":
            self.count_look(look.score)
        self._changed = True
        self._unlocated_reason = frame.unlocated_reason or NO_POSE
        cut = _touches_edge(look, frame)
        if kind == "movement" or look.score >= self._threshold:
            rank = look.score + (kind == "person") - 0.3 * cut
            if rank > self._best_rank:
                self._best, self._best_rank = look, rank
                if rank >= self._pictured_rank + BETTER_SCORE:
                    self._unpictured, self._to_picture = frame, look
        # The middle of a box that the frame's edge cut short is not the middle of the person.
        if not cut and self._only_cut:
            self._looks, self._only_cut = [], False
        if self._only_cut or not cut:
            self._looks.append(look)
        if len(self._looks) > MAX_LOOKS:
            self._looks.remove(self._most_redundant())

    def count_look(self, score: float) -> None:
        """0 for one that found nothing."""
        self.look_count += 1
        self._clear_count += score >= self._towards_certainty(CLEAR_SHARE)
        self._score_total += score
        self._run_margin = max(self._run_margin + score - self._threshold, 0)

    def seen_beside(self, others: list["Evidence"]) -> None:
        """`others` had boxes of their own in one frame with this, so they are other people. Nearest first."""
        known = [other.id for other in others] + list(self._neighbours)
        self._neighbours = dict.fromkeys(list(dict.fromkeys(known))[:MAX_NEIGHBOURS])

    def report(self, time_s: float, last: bool = False) -> tuple[Sighting, list[Picture]] | None:
        """The next revision, if one is due. `last` says that no more looks are to be had."""
        if not self._changed or not (self.sent or self._is_convincing(last)):
            return None
        urgent = last or self.sent is None or self._unpictured is not None
        if not urgent and time_s - self._weighed_s < REVISION_PERIOD_S:
            return None
        self._weighed_s = time_s
        place = self._place()
        if not urgent and self.sent and not _is_news(place, self.sent.position):
            return None
        frame, self._unpictured = self._unpictured, None
        if frame:
            self._appearance = describe(frame.image, self._to_picture.box)
            self._pictured_rank = self._best_rank
        self._changed = False
        self.sent = Sighting(
            id=self.id,
            revision=self.sent.revision + 1 if self.sent else 1,
            time=self._time,
            time_trusted=self._time_trusted,
            kind=self.kind,
            score=self.scores[self.kind],
            model=self._search.detector.bundle.label,
            position=place if isinstance(place, Position) else None,
            unlocated_reason=place if isinstance(place, str) else None,
            looks=tuple(self._looks),
            appearance=self._appearance,
            apart_from=tuple(self._neighbours),
        )
        kinds = self._search.picture_kinds
        return self.sent, pictures_of(frame.image, self.sent, self._to_picture.box, kinds) if frame else []

    def _is_convincing(self, last: bool) -> bool:
        """Rubble passes for a person in one look of a dozen. Someone under trees may show in only a few."""
        if self.scores["movement"]:
            return True
        if not self._is_detection:
            return False
        if self.scores["person"] >= self._towards_certainty(STRONG_SHARE) or self._clear_count >= CLEAR_LOOKS:
            return True
        # A sighting cannot be taken back, so a run of looks must pass even if the next is empty.
        if self.look_count > 1 and self._run_margin >= self._threshold:
            return True
        if not last and self.look_count < SETTLING_LOOKS:
            return False
        # With too few looks to refute it, it gets the benefit of the doubt, as it would in a photo.
        return self.look_count <= REFUTING_LOOKS or self._score_total >= self._threshold * self.look_count

    def _towards_certainty(self, share: float) -> float:
        return self._threshold + share * (1 - self._threshold)

    def _place(self) -> Position | str:
        placed = [(look, look.ray) for look in self._looks if look.ray]
        if not placed:
            return self._unlocated_reason
        places = locate([ray for _, ray in placed], self._search.terrain)
        located = [
            (look, ray.pose, place)
            for (look, ray), place in zip(placed, places, strict=True)
            if isinstance(place, Position)
        ]
        if not located:
            return places[-1]
        # Someone who walks is wanted where they are now, and their rays do not meet at one point.
        _, newest_pose, newest = located[-1]
        left_behind = [
            look
            for look, pose, place in located
            if _apart_m(place, newest)
            > STILL_RADIUS_SHARE * place.radius_m + STILL_BASELINE_SHARE * _apart_m(pose, newest_pose)
        ]
        self._looks = [look for look in self._looks if look not in left_behind]
        return locate_point(rays_of(self._looks), self._search.terrain)

    def _most_redundant(self) -> Look:
        """The look that has the nearest neighbours in the stream, so that those left span the whole pass."""
        triples = zip(self._looks, self._looks[1:], self._looks[2:], strict=False)
        return min(
            (trio for trio in triples if trio[1] is not self._best),
            key=lambda trio: (trio[1].ray is not None, trio[2].frame_index - trio[0].frame_index),
        )[1]


def _touches_edge(look: Look, frame: Frame) -> bool:
    x, y, width, height = look.box
    return min(x, y, frame.image.shape[1] - x - width, frame.image.shape[0] - y - height) < 2


def _apart_m(first: Position | Pose, second: Position | Pose) -> float:
    return float(distance_m(first.lat, first.lon, second.lat, second.lon))


def _is_news(place: Position | str, sent: Position | None) -> bool:
    """Each revision takes its turn on the radio, so small improvements wait for the end of the pass."""
    if isinstance(place, str) or sent is None:
        return isinstance(place, Position)
    change_m = max(_apart_m(place, sent), sent.radius_m - place.radius_m)
    return change_m > NEWSWORTHY_RADIUS_SHARE * sent.radius_m
