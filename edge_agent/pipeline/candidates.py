"""Everything in view that may be a person: its track, its evidence, and when it is due another look."""

import numpy as np
from numpy.typing import NDArray

from edge_agent.pipeline.evidence import MAX_NEIGHBOURS, REFUTING_LOOKS, Evidence
from edge_agent.pipeline.motion import Step, inside, size_of
from edge_agent.pipeline.search import FrameSearch, looks_of
from edge_agent.pipeline.tracking import Track, Tracker
from edge_agent.pipeline.windows import Place, covered
from sweep_core.inference.boxes import areas, intersections
from sweep_core.inference.scales import CLOSER
from sweep_core.inference.tiling import Tile
from sweep_core.records.detections import Detections
from sweep_core.records.frame import Frame
from sweep_core.records.sighting import Picture, Sighting

FOLLOW_UP_S = 0.5
DOUBT_SPACING_S = 0.04
FORGET_AFTER_MISSES = 60


class Candidates:
    def __init__(self, search: FrameSearch, threshold: float) -> None:
        self._search, self._threshold = search, threshold
        self._tracker = Tracker()
        self._evidence: dict[Track, Evidence] = {}
        self._time_s = 0.0
        self._sightings: list[Sighting] = []
        self._pictures: list[Picture] = []

    def advance(self, step: Step, size: NDArray[np.float64], time_s: float) -> None:
        self._time_s = time_s
        self._end(self._tracker.advance(step, size, time_s))

    def end_all(self) -> None:
        self._end(self._tracker.tracks)

    def take_reports(self) -> tuple[list[Sighting], list[Picture]]:
        """The revisions made since the last call. They wait here, so that a frame that fails loses none."""
        reports = self._sightings, self._pictures
        self._sightings, self._pictures = [], []
        return reports

    def due(self, size: NDArray[np.float64]) -> tuple[list[Place], list[Place]]:
        """Those in doubt, likeliest first, and those already reported, longest unseen first."""
        due = [
            track for track in self._tracker.tracks if self._wants_look(track) and inside(track.centre, size)
        ]
        doubtful = sorted(
            (t for t in due if not t.established), key=lambda t: -self._evidence[t].scores["person"]
        )
        known = sorted((t for t in due if t.established), key=lambda t: t.looked_s)
        return _places(doubtful), _places(known)

    def weigh(
        self, frame: Frame, people: Detections, movements: Detections, windows: list[Tile] | None
    ) -> None:
        """Adds this frame's boxes to their tracks. `windows` is None where the whole frame was searched."""
        clear, faint = people[people.scores >= self._threshold], people[people.scores < self._threshold]
        movements = movements[~_overlaps(movements, clear).any(axis=1)]
        # A faint box that is mostly a better box over again would pass for a second person.
        echoes = (_overlaps(faint, people) & np.less.outer(faint.scores, people.scores)).any(axis=1)
        faint = faint[~echoes & ~_overlaps(faint, movements).any(axis=1)]
        boxes, sure = Detections.joined([movements, clear, faint]), len(movements) + len(clear)

        matched = self._tracker.match(boxes, np.arange(len(boxes)) >= sure, size_of(frame), self._time_s)
        for row, (track, look) in enumerate(zip(matched, looks_of(frame, boxes), strict=True)):
            if track not in self._evidence:
                self._evidence[track] = Evidence(self._search, self._threshold, look, frame)
            self._evidence[track].add(look, "movement" if row < len(movements) else "person", frame)
        self._note_neighbours(matched[:sure])
        for track in matched:
            self._report(track)
        self._end(self._note_looks(set(matched), windows, size_of(frame)))

    def _wants_look(self, track: Track) -> bool:
        """A doubt is looked at again at once, and then less and less often, from angles further apart."""
        looks = self._evidence[track].look_count
        wait_s = FOLLOW_UP_S if track.established else min(FOLLOW_UP_S, DOUBT_SPACING_S * (looks - 1))
        return track.blind_s > 0 or self._time_s - track.looked_s >= wait_s

    def _note_neighbours(self, together: list[Track]) -> None:
        centres = np.array([track.centre for track in together])
        for track in together:
            nearest = np.argsort(np.hypot(*(centres - track.centre).T))[: MAX_NEIGHBOURS + 1].tolist()
            others = [self._evidence[together[row]] for row in nearest if together[row] is not track]
            self._evidence[track].seen_beside(others)

    def _note_looks(
        self, matched: set[Track], windows: list[Tile] | None, size: NDArray[np.float64]
    ) -> list[Track]:
        """Counts a miss only where the detector saw all of the place. Returns the tracks missed too often."""
        tracks = self._tracker.tracks
        if not tracks:
            return []
        centres, lengths = np.array([t.centre for t in tracks]), np.array([t.length_px for t in tracks])
        looked = inside(centres, size)
        if windows is not None:
            looked &= covered(windows, centres, lengths, size)
        refuted = []
        for track, seen, whole in zip(
            tracks, looked, inside(centres, size, lengths[:, None] / 2), strict=True
        ):
            if seen or track in matched:
                track.looked_s = self._time_s
            if seen and whole and track not in matched:
                track.misses += 1
                self._evidence[track].count_look(0)
                if track.misses >= (FORGET_AFTER_MISSES if track.established else REFUTING_LOOKS):
                    refuted.append(track)
        return refuted

    def _report(self, track: Track, last: bool = False) -> None:
        if report := self._evidence[track].report(self._time_s, last):
            track.established = True
            self._sightings.append(report[0])
            self._pictures += report[1]

    def _end(self, tracks: list[Track]) -> None:
        self._tracker.forget(tracks)
        for track in tracks:
            self._report(track, last=True)
            del self._evidence[track]


def _places(tracks: list[Track]) -> list[Place]:
    return [Place(track.centre, track.length_px, CLOSER) for track in tracks]


def _overlaps(first: Detections, second: Detections) -> NDArray[np.bool_]:
    """For each pair, whether most of the smaller box lies in the other."""
    shared = areas(intersections(first.xyxy[:, None], second.xyxy[None]))
    return np.asarray(shared > 0.5 * np.minimum.outer(areas(first.xyxy), areas(second.xyxy)))
