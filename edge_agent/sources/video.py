"""A video with its subtitles or log: its frames, and where each was taken."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from functools import cached_property, partial
from itertools import chain, pairwise

import av
import numpy as np

from edge_agent.sources.alignment import (
    MAX_PAIRS,
    Alignment,
    Pair,
    align_by_fixes,
    align_by_pictures,
    zone_shift_s,
)
from edge_agent.sources.companions import Companions, mount_for, subtitles_beside
from edge_agent.sources.matching import features_of, ties_between
from edge_agent.sources.pending import PendingFrame, Skipped
from edge_agent.sources.photo import Geometry
from sweep_core.errors import InputError, one_line
from sweep_core.formats.logs.flight_log import FlightLog
from sweep_core.formats.logs.subtitles import read_cues, read_subtitles
from sweep_core.formats.photos.tags import LENS_NAMES, THERMAL_NAMES
from sweep_core.formats.pictures import thermal
from sweep_core.formats.pictures.listing import Entry
from sweep_core.formats.pictures.video_file import VideoFile, upright
from sweep_core.formats.times import Stamp
from sweep_core.geo.lens import camera_from_35mm, zoomed
from sweep_core.records.base import derived_id
from sweep_core.records.camera import Camera
from sweep_core.records.frame import Frame

PAIR_GAP_S = 0.8
START_SIGMA_S = 1.5
# Subtitles that name no lens: DJI's main cameras are 20 to 28 mm, and its thermal ones 38 to 58 mm.
USUAL_FOCAL_35MM = {False: 25.0, True: 46.0}
USUAL_FOCAL_SIGMA = 0.18
# With no subtitles it may be any camera.
ANY_FOCAL_SIGMA = 0.35
GUESSED_LENS = "the lens is a guess, so radii are wide: give a camera file"
# Video is often a slight crop of the sensor that its focal length is quoted for.
STATED_FOCAL_SIGMA = 0.06


class Video:
    def __init__(self, entry: Entry, companions: Companions, only_video: bool = True) -> None:
        self._entry, self._companions, self._only_video = entry, companions, only_video
        self.file = VideoFile(entry.path)
        self._camera_file = companions.camera_file(entry.path.parent)
        self._thermal = bool(self._camera_file and self._camera_file.spectrum == "thermal")
        if LENS_NAMES.search(entry.path.stem):
            self._thermal = bool(THERMAL_NAMES.search(entry.path.stem))

    def pending(self, from_s: float = 0) -> Iterator[PendingFrame | Skipped]:
        video_id = self.file.content_id()
        for item, following in pairwise(chain(self.file.frames(), ["the end"])):
            if isinstance(item, str):
                yield Skipped(self._entry.name, item)
            elif not 0 <= item[1] < from_s:
                index, time_s, _ = item
                frame_id, is_last = derived_id(video_id, index), isinstance(following, str)
                read = partial(self._frame, frame_id, *item, self.geometry(time_s), is_last)
                yield PendingFrame(self._entry.name, index, read)

    def geometry(self, time_s: float) -> Geometry:
        alignment, stamp = self._alignment, self.file.stamp
        stamp = stamp and Stamp(stamp.time + timedelta(seconds=time_s), stamp.zoned)
        geometry = Geometry(self.file.size, stamp, self._thermal, self._camera(time_s), None, False)
        if isinstance(alignment, str):
            return replace(geometry, no_pose_reason=alignment)
        if not self.subtitles and not (self._camera_file and self._camera_file.has_lens):
            geometry = replace(geometry, notes=(GUESSED_LENS,))
        pose, geometry = alignment.pose_at(time_s), replace(geometry, logged=alignment.logged(time_s))
        geometry = replace(geometry, stamp=alignment.log.stamp_at(time_s + alignment.offset_s) or stamp)
        return (
            replace(geometry, no_pose_reason=pose) if isinstance(pose, str) else replace(geometry, pose=pose)
        )

    def _frame(
        self,
        frame_id: str,
        index: int,
        time_s: float,
        frame: av.VideoFrame,
        geometry: Geometry,
        is_last: bool,
    ) -> Frame:
        image = upright(frame)
        is_thermal = self._thermal or thermal.looks_thermal(image)
        if is_thermal:
            image = thermal.white_hot(
                image, black_hot=bool(self._camera_file and self._camera_file.black_hot)
            )
        whole = geometry.frame(frame_id, image, self._entry.name, "thermal" if is_thermal else "colour")
        return replace(whole, index=index, stream_time_s=time_s, is_last=is_last)

    def _camera(self, time_s: float) -> Camera:
        lenses = self.subtitles.lenses if self.subtitles else []
        lens = lenses[max(bisect_right(lenses, (time_s, math.inf)) - 1, 0)] if lenses else None
        if self._camera_file and self._camera_file.has_lens:
            # The file describes the lens at its widest.
            stated = self._camera_file.camera_for(*self.file.size)
            return zoomed(stated, lens[1] * lens[2] / self._widest_35mm) if lens else stated
        if lens:
            _, focal_35mm, zoom = lens
            # Whether the focal length has the digital zoom in it differs from model to model.
            sigma_ratio = STATED_FOCAL_SIGMA + min(zoom - 1, 1) / 2
            return camera_from_35mm(*self.file.size, focal_35mm * zoom, sigma_ratio=sigma_ratio)
        is_thermal = self._thermal or self.file.size in thermal.SENSOR_SIZES
        sigma_ratio = USUAL_FOCAL_SIGMA if self.subtitles else ANY_FOCAL_SIGMA
        return camera_from_35mm(*self.file.size, USUAL_FOCAL_35MM[is_thermal], sigma_ratio=sigma_ratio)

    @cached_property
    def _widest_35mm(self) -> float:
        return min(focal_35mm for _, focal_35mm, _ in self.subtitles.lenses) if self.subtitles else math.nan

    @cached_property
    def subtitles(self) -> FlightLog | None:
        given, path = self._companions.given_log, self._entry.path
        if given and given.format == "subtitles" and (self._only_video or given.path.stem == path.stem):
            return given
        try:
            for beside in subtitles_beside(path):
                if (log := read_subtitles(beside)).positions:
                    return log
            if self.file.has_subtitles and (log := read_cues(path, self.file.cues())).positions:
                return log
        except (InputError, OSError) as error:
            self._companions.note(f"{self._entry.name}: its subtitles cannot be read: {error}")
        return None

    @cached_property
    def _alignment(self) -> Alignment | str:
        try:
            return self._best_alignment()
        except Exception as error:  # A strange log must not keep the video from being searched.
            return f"the video could not be matched to its telemetry: {one_line(error)}"

    def _best_alignment(self) -> Alignment | str:
        """Subtitles share the video's clock. A log is preferred only if given, or if it has the angles."""
        subtitles, given = self.subtitles, self._companions.given_log
        if given and given.format == "subtitles" and given is not subtitles:
            given = None  # They are another video's.
        own = subtitles and Alignment(subtitles, mount_for(subtitles, self._camera_file), 0)
        if own and (own.log is given or (given is None and own.log.track.has_gimbal)):
            return own
        logs = [log for log in self._companions.logs(self._entry.path.parent) if log.format != "subtitles"]
        logs = [log for log in logs if log.path.stem == self._entry.path.stem] or logs
        found = next(filter(None, (self._align(log, len(logs) == 1) for log in self._likeliest(logs))), None)
        if found and (not own or given or found.log.track.has_gimbal):
            for note in found.notes:
                self._companions.note(f"{self._entry.name}: {note}")
            return found
        if own or not logs:
            return own or "the video has no subtitles with a position, and no log: give one as telemetry"
        return "the video could not be matched to the log: put its UTC start in its name, as 20240131T142501Z"

    @property
    def _start(self) -> Stamp | None:
        """Subtitles give it to a fraction of a second."""
        return (self.subtitles and self.subtitles.stamp_at(0)) or self.file.stamp

    def _zone_shift_s(self, logs: list[FlightLog]) -> float | None:
        if self._start is None:
            return None
        times = self._start.unix_s + np.linspace(0, self.file.duration_s, 20)
        return zone_shift_s(logs, times.tolist(), self._start.zoned)

    def _likeliest(self, logs: list[FlightLog]) -> list[FlightLog]:
        shift_s = self._zone_shift_s(logs)
        return [log for log in logs if shift_s is not None and self._zone_shift_s([log]) == shift_s] or logs

    def _align(self, log: FlightLog, alone: bool) -> Alignment | None:
        notes = [] if log is self._companions.given_log else [f"using the log {log.path}"]
        (first_s, last_s), stamp = log.span_s, self._start
        shift_s, offset_s, sigma_s = self._zone_shift_s([log]), None, START_SIGMA_S
        if stamp and shift_s is not None:
            offset_s = stamp.unix_s + shift_s - (log.start_unix_s or 0)
            sigma_s = 0 if stamp.zoned and stamp.unix_s % 1 else 0.3 if stamp.zoned else sigma_s
        elif (
            alone
            and self._only_video
            and abs(last_s - first_s - self.file.duration_s) <= 2 + 0.02 * self.file.duration_s
        ):
            offset_s = first_s  # Recorded together.
        start = Alignment(
            log,
            mount_for(log, self._camera_file),
            offset_s or 0,
            sigma_s,
            zone_guessed=bool(shift_s),
            notes=tuple(notes),
        )
        if self.subtitles and (by_fixes := align_by_fixes(start, _fixes(self.subtitles))):
            return by_fixes
        return align_by_pictures(start, self._pairs, guessed=offset_s is not None)

    @cached_property
    def _pairs(self) -> list[Pair]:
        pairs = []
        for first_s, first, second_s, second in self.file.pairs(MAX_PAIRS, PAIR_GAP_S):
            before, after = self._camera(first_s), self._camera(second_s)
            if ties := ties_between(features_of(first, before), features_of(second, after)):
                pairs.append(Pair(first_s, second_s, ties))
        return pairs


def _fixes(log: FlightLog) -> list[tuple[float, float, float]]:
    positions = log.track.positions
    rows = np.unique(np.linspace(0, len(positions.times) - 1, 40).astype(int))
    return [(positions.times[row], positions.row(row)[0], positions.row(row)[1]) for row in rows]
