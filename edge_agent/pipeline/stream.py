"""Searches the frames of one video or camera, spending the detector only where it can find something new."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from edge_agent.pipeline.candidates import Candidates
from edge_agent.pipeline.evidence import FAINT_SHARE
from edge_agent.pipeline.fog import see_through_fog
from edge_agent.pipeline.fog_stage import FogFindings, FogStage
from edge_agent.pipeline.motion import GroundMotion, Step, size_of, stream_time_s
from edge_agent.pipeline.picture_checks import Sharpness, is_blank, is_repeat
from edge_agent.pipeline.schedule import SEARCH_PACE, SHARP, Schedule
from edge_agent.pipeline.search import Findings, FrameSearch
from edge_agent.pipeline.stream_clues import StreamClues
from edge_agent.pipeline.windows import WINDOW_PERSONS, Place, Windows, whole_boxes
from sweep_core.inference.scales import CLOSER
from sweep_core.inference.tiling import Tile
from sweep_core.records.detections import Detections
from sweep_core.records.footprint import Footprint
from sweep_core.records.frame import Frame

FROZEN_S = 2.0


class StreamSearch:
    """Takes the frames in order. A sighting that comes again has a higher revision."""

    def __init__(self, search: FrameSearch, every_frame: bool = False) -> None:
        self.haze = 0.0
        self.problem: str | None = None
        """Why the last frame left ground unsearched."""
        self.fog_problem: str | None = None
        self._search, self._every_frame = search, every_frame
        manifest = search.detector.bundle.manifest
        own_threshold = manifest.video_threshold or manifest.threshold
        self._threshold = own_threshold if search.min_score is None else search.min_score
        self._motion = GroundMotion(search.terrain)
        self._fog = FogStage()
        self._sharpness = Sharpness()
        self._schedule = Schedule(SEARCH_PACE)
        self._windows = Windows(search.detector)
        self._candidates = Candidates(search, self._threshold)
        self._clues = StreamClues(search)
        self._previous: Frame | None = None
        self._put_off: tuple[Frame, FogFindings, float] | None = None
        """The previous frame, with its fog and sharpness, unless it was searched whole."""
        self._time_s = 0.0

    def search(self, frame: Frame) -> Findings:
        time_s = stream_time_s(frame)
        if self._every_frame or not self._shows_nothing_new(frame, time_s):
            return self._clues.added(frame, time_s, self._search_for_people(frame, time_s))
        if not frame.is_last and time_s - self._time_s <= FROZEN_S:
            return self._findings(Detections())
        # The frame that this one repeats was left for a later one, and none is coming.
        if self._put_off and not is_blank(frame.image):
            return self._search_whole(*self._put_off)
        return self.finish()

    def _search_for_people(self, frame: Frame, time_s: float) -> Findings:
        size, step = size_of(frame), self._advance(frame, time_s)
        fog, sharpness = self._fog.observe(frame), self._sharpness.of(frame.image)
        self.haze, self.fog_problem = fog.haze.lost, fog.alert
        only_chance = frame.is_last or step.skipped_ground or step.is_cut
        if self._every_frame or only_chance or self._schedule.is_due(size, time_s, sharpness):
            return self._search_whole(frame, fog, sharpness)
        self._put_off = frame, fog, sharpness
        places = [*_moving(fog), *self._places_to_look(size)] if sharpness >= SHARP else _moving(fog)
        return self._search_windows(frame, fog, self._windows.choose(places, size, time_s, fog.haze.hazy))

    def finish(self) -> Findings:
        """Ends every track. More frames may follow, as after a camera's outage."""
        self._candidates.end_all()
        return self._findings(Detections())

    def _shows_nothing_new(self, frame: Frame, time_s: float) -> bool:
        """A dead camera's picture must not be laid over the new ground that the aircraft flies across."""
        if is_blank(frame.image):
            self.problem = "the picture is blank"
            return True
        if self._previous and is_repeat(frame.image, self._previous.image):
            self.problem = "the picture is frozen" if time_s - self._time_s > FROZEN_S else None
            return True
        return False

    def _advance(self, frame: Frame, time_s: float) -> Step:
        if self._previous and (self._previous.image.shape != frame.image.shape or time_s < self._time_s):
            self._schedule = Schedule(SEARCH_PACE)
            self._candidates.end_all()
        step = self._motion.follow(frame)
        self.problem = "ground is passing unsearched between frames" if step.skipped_ground else None
        self._candidates.advance(step, size_of(frame), time_s)
        self._schedule.advance(step)
        self._previous, self._time_s = frame, time_s
        return step

    def _places_to_look(self, size: NDArray[np.float64]) -> Iterator[Place]:
        """In order of need: what is in doubt, ground that is leaving unseen, and what is already reported."""
        doubtful, known = self._candidates.due(size)
        half_person_px = self._windows.person_px / 2
        leaving = self._schedule.leaving_unseen(size, half_person_px, WINDOW_PERSONS * half_person_px)
        yield from doubtful
        yield from (Place(centre, half_person_px) for centre in leaving)
        yield from known

    def _search_whole(self, frame: Frame, fog: FogFindings, sharpness: float) -> Findings:
        size, tiles = size_of(frame), self._search.tiles(frame)
        self._windows.follow(tiles)
        closer = self._windows.choose(_moving(fog), size, self._time_s, fog.haze.hazy)
        view = see_through_fog(frame, fog.haze)
        found = view.search(self._search.detector, tiles + closer, FAINT_SHARE * self._threshold)
        # Only now, with the detector's answer in hand, does the ground count as seen.
        self._schedule.searched_whole(size, self._time_s, sharpness)
        self._put_off = None
        self._candidates.weigh(frame, found, fog.movements, None)
        return self._findings(found, self._search.footprints(frame, view, min(1, sharpness / SHARP)))

    def _search_windows(self, frame: Frame, fog: FogFindings, windows: list[Tile]) -> Findings:
        found = Detections()
        if windows:
            view = see_through_fog(frame, fog.haze)
            found = view.search(self._search.detector, windows, FAINT_SHARE * self._threshold)
            found = whole_boxes(found, windows, size_of(frame))
            self._schedule.searched(window[:4] for window in windows)
        if windows or len(fog.movements):
            self._candidates.weigh(frame, found, fog.movements, windows)
        return self._findings(found)

    def _findings(self, found: Detections, footprints: Sequence[Footprint] = ()) -> Findings:
        return Findings(found[found.scores >= self._threshold], *self._candidates.take_reports(), footprints)


def _moving(fog: FogFindings) -> list[Place]:
    lengths = fog.attention.xywh[:, 2:].max(axis=1).tolist()
    return [
        Place(centre, length_px, CLOSER)
        for centre, length_px in zip(fog.attention.centres.astype(np.float64), lengths, strict=True)
    ]
