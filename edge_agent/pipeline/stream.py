"""Searches the frames of one video or camera, spending the detector only where it can find something new."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from edge_agent.pipeline.evidence import FAINT_SHARE, MAX_NEIGHBOURS, REFUTING_LOOKS, Evidence
from edge_agent.pipeline.fog import FogView, see_through_fog
from edge_agent.pipeline.motion import GroundMotion, inside, size_of, stream_time_s
from edge_agent.pipeline.picture_checks import Sharpness, is_blank, is_repeat
from edge_agent.pipeline.schedule import SEARCH_PACE, SHARP, Schedule
from edge_agent.pipeline.search import Findings, FrameSearch, looks_of
from edge_agent.pipeline.tracking import Track, Tracker
from edge_agent.pipeline.windows import WINDOW_PERSONS, Windows, covered, whole_boxes
from sweep_core.geo.view import footprint
from sweep_core.inference.boxes import areas, intersections
from sweep_core.inference.tiling import Tile
from sweep_core.records.detections import Detections
from sweep_core.records.footprint import Footprint
from sweep_core.records.frame import Frame
from sweep_core.records.sighting import Picture, Sighting, SightingKind

FOLLOW_UP_S = 0.5
DOUBT_SPACING_S = 0.04
FORGET_AFTER_MISSES = 60
FROZEN_S = 2.0

Report = tuple[Sighting, list[Picture]]


class StreamSearch:
    """Takes the frames in order. A sighting that comes again has a higher revision."""

    def __init__(self, search: FrameSearch, every_frame: bool = False) -> None:
        self.haze = 0.0
        self.problem: str | None = None
        """Why the last frame left ground unsearched."""
        self.frames_searched = 0
        """Whole, as against in windows or not at all."""
        self._search, self._every_frame = search, every_frame
        manifest = search.detector.bundle.manifest
        self._threshold = manifest.threshold if search.min_score is None else search.min_score
        self._motion = GroundMotion(search.terrain)
        self._sharpness = Sharpness()
        self._schedule = Schedule(SEARCH_PACE)
        self._windows = Windows(search.detector)
        self._tracker = Tracker()
        self._evidence: dict[Track, Evidence] = {}
        self._previous: Frame | None = None
        self._time_s = 0.0

    def search(self, frame: Frame) -> Findings:
        time_s = stream_time_s(frame)
        if not self._every_frame and self._shows_nothing_new(frame, time_s):
            return self.finish() if time_s - self._time_s > FROZEN_S else Findings(Detections())
        reports = self._advance(frame, time_s)
        size, sharpness = size_of(frame), self._sharpness.of(frame.image)
        whole = self._every_frame or self._schedule.is_due(size, time_s, sharpness)
        if whole:
            tiles = self._search.tiles(frame)
            self._windows.follow(tiles)
            self._schedule.searched_whole(size, time_s, sharpness)
            self.frames_searched += 1
        else:
            tiles = (
                self._windows.choose(self._places_to_look(size), size, time_s) if sharpness >= SHARP else []
            )
            self._schedule.searched(tile[:4] for tile in tiles)
        if not tiles:
            return _findings(Detections(), reports)

        view = see_through_fog(frame)
        self.haze = view.haze
        found = self._search.detector.submit(view.image, tiles, FAINT_SHARE * self._threshold)()
        found = self._without_echoes(found if whole else whole_boxes(found, tiles, size))
        reports += self._weigh(frame, found, Detections(), None if whole else tiles)
        footprints = self._footprints(frame, view, sharpness) if whole else []
        return _findings(found[found.scores >= self._threshold], reports, footprints)

    def finish(self) -> Findings:
        """Ends every track. More frames may follow, as after a camera's outage."""
        return _findings(Detections(), self._end(list(self._tracker.tracks)))

    def _shows_nothing_new(self, frame: Frame, time_s: float) -> bool:
        """A dead camera's picture must not be laid over the new ground that the aircraft flies across."""
        if is_blank(frame.image):
            self.problem = "the picture is blank"
            return True
        if self._previous and is_repeat(frame.image, self._previous.image):
            self.problem = "the picture is frozen" if time_s - self._time_s > FROZEN_S else None
            return True
        return False

    def _advance(self, frame: Frame, time_s: float) -> list[Report]:
        step = self._motion.follow(frame)
        self.problem = "ground is passing unsearched between frames" if step.skipped_ground else None
        resized = self._previous is not None and self._previous.image.shape != frame.image.shape
        ended = self._tracker.advance(step, size_of(frame), time_s)
        if resized or time_s < self._time_s:
            self._schedule = Schedule(SEARCH_PACE)
            ended += self._tracker.tracks
        self._schedule.advance(step)
        self._previous, self._time_s = frame, time_s
        return self._end(ended)

    def _places_to_look(self, size: NDArray[np.float64]) -> Iterator[tuple[NDArray[np.float64], float]]:
        """In order of need: what is in doubt, ground that is leaving unseen, and what is already reported."""
        due = [
            track for track in self._tracker.tracks if self._wants_look(track) and inside(track.centre, size)
        ]
        doubtful = [track for track in due if not track.established]
        doubtful.sort(key=lambda track: -self._evidence[track].scores["person"])
        yield from ((track.centre, track.length_px) for track in doubtful)
        person_px = self._windows.person_px
        leaving = self._schedule.leaving_unseen(size, person_px / 2, WINDOW_PERSONS * person_px / 2)
        yield from ((centre, person_px / 2) for centre in leaving)
        known = sorted((track for track in due if track.established), key=lambda track: track.looked_s)
        yield from ((track.centre, track.length_px) for track in known)

    def _wants_look(self, track: Track) -> bool:
        """A doubt is looked at again at once, and then less and less often, from angles further apart."""
        evidence = self._evidence[track]
        looks = evidence.boxes_found + evidence.empty_looks
        wait_s = FOLLOW_UP_S if track.established else min(FOLLOW_UP_S, DOUBT_SPACING_S * (looks - 1))
        return track.blind_s > 0 or self._time_s - track.looked_s >= wait_s

    def _without_echoes(self, found: Detections) -> Detections:
        """Drops faint boxes that are mostly a better box over again."""
        boxes, scores = found.xyxy, found.scores
        shared = areas(intersections(boxes[:, None], boxes[None]))
        overlapping = shared > 0.5 * np.minimum.outer(areas(boxes), areas(boxes))
        echoes = (overlapping & np.less.outer(scores, scores)).any(axis=1)
        return found[(scores >= self._threshold) | ~echoes]

    def _weigh(
        self, frame: Frame, people: Detections, movements: Detections, windows: list[Tile] | None
    ) -> list[Report]:
        """Adds this frame's boxes to their tracks. `windows` is None where the whole frame was searched."""
        size, boxes = size_of(frame), Detections.joined([people, movements])
        kinds: list[SightingKind] = [
            "person" if row < len(people) else "movement" for row in range(len(boxes))
        ]
        faint = (boxes.scores < self._threshold) & (np.arange(len(boxes)) < len(people))
        matched = self._tracker.match(boxes, faint, size, self._time_s)
        for track, look, kind in zip(matched, looks_of(frame, boxes), kinds, strict=True):
            if track not in self._evidence:
                self._evidence[track] = Evidence(self._search, self._threshold, look, frame)
            self._evidence[track].add(look, kind, frame)
        self._note_neighbours([track for track, weak in zip(matched, faint, strict=True) if not weak])
        refuted = self._note_looks(set(matched), windows, size)
        reports = []
        for track in matched:
            if report := self._evidence[track].report(self._time_s):
                track.established = True
                reports.append(report)
        return reports + self._end(refuted)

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
        refuted = []
        for track in self._tracker.tracks:
            looked = track in matched or (
                inside(track.centre, size)
                and (
                    windows is None
                    or covered(windows, track.centre[None], np.array([track.length_px]), size)[0]
                )
            )
            if looked:
                track.looked_s = self._time_s
            if looked and track not in matched and inside(track.centre, size, track.length_px / 2):
                track.misses += 1
                self._evidence[track].empty_looks += 1
                if track.misses >= (FORGET_AFTER_MISSES if track.established else REFUTING_LOOKS):
                    refuted.append(track)
        return refuted

    def _end(self, tracks: list[Track]) -> list[Report]:
        self._tracker.forget(tracks)
        reports = (self._evidence.pop(track).report(self._time_s, last=True) for track in tracks)
        return [report for report in reports if report]

    def _footprints(self, frame: Frame, view: FogView, sharpness: float) -> list[Footprint]:
        quality = view.quality * min(1, sharpness / SHARP)
        seen = footprint(frame, self._search.terrain, quality=quality, haze=view.haze)
        return [seen] if seen else []


def _findings(
    detections: Detections, reports: list[Report], footprints: Iterable[Footprint] = ()
) -> Findings:
    pictures = [picture for _, taken in reports for picture in taken]
    return Findings(detections, [sighting for sighting, _ in reports], pictures, list(footprints))
