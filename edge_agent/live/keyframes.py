"""Chooses the full-size frames that between them show all the ground flown."""

from edge_agent.pipeline.motion import GroundMotion, size_of, stream_time_s
from edge_agent.pipeline.picture_checks import Sharpness, is_blank, is_repeat
from edge_agent.pipeline.schedule import Pace, Schedule
from sweep_core.geo.terrain import Terrain
from sweep_core.records.frame import Frame

KEYFRAME_PACE = Pace(looks_per_pass=2, revisit_s=30, blind_revisit_s=1.5)


class KeyframeChooser:
    """It is kept apart from the search, so that a detector that falls behind leaves no gap in the record."""

    def __init__(self, terrain: Terrain | None) -> None:
        self._motion = GroundMotion(terrain)
        self._sharpness = Sharpness()
        self._schedule = Schedule(KEYFRAME_PACE)
        self._previous: Frame | None = None

    def wants(self, frame: Frame) -> bool:
        if is_blank(frame.image) or (self._previous and is_repeat(frame.image, self._previous.image)):
            return False
        self._previous = frame
        step = self._motion.follow(frame)
        self._schedule.advance(step)
        moment = size_of(frame), stream_time_s(frame), self._sharpness.of(frame.image)
        if not (step.skipped_ground or self._schedule.is_due(*moment)):
            return False
        self._schedule.searched_whole(*moment)
        return True
