"""Searches files on this machine: frames are searched ahead on threads, and come back in order."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from edge_agent.pipeline.search import Findings, FrameSearch
from edge_agent.scan.settings import ScanSettings
from edge_agent.scan.steps import Job, SearchedFrame, Step
from edge_agent.sources.pending import PendingFrame, Skipped
from edge_agent.sources.recorded import Recording
from sweep_core.errors import SkysweepError, one_line
from sweep_core.geo.terrain import Terrain
from sweep_core.inference.bundle import Bundle
from sweep_core.inference.detector import Detector
from sweep_core.inference.look_ahead import look_ahead
from sweep_core.records.camera import Spectrum
from sweep_core.records.frame import Frame
from sweep_core.search.pictures import ALL_KINDS, keyframe_of

if TYPE_CHECKING:
    from edge_agent.pipeline.stream import StreamSearch

# Enough for the dashboard's map; the crops are at full resolution.
KEYFRAME_PX = 2048


class Searcher:
    """The detector for thermal frames, if it is another, is loaded when the first of them comes."""

    def __init__(
        self, settings: ScanSettings, bundles: dict[Spectrum, Bundle], terrain: Terrain | None
    ) -> None:
        self._settings, self._bundles = settings, bundles
        detector = Detector(bundles["colour"], settings.backend)
        kinds = ALL_KINDS if settings.station else ("crop",)
        colour = FrameSearch(detector, terrain, settings.min_score, kinds, settings.clues)
        self._searches: dict[Spectrum, FrameSearch] = {"colour": colour}
        self._opening = threading.Lock()

    def close(self) -> None:
        for detector in {search.detector for search in self._searches.values()}:
            detector.close()

    def steps(self, recording: Recording, jobs: Iterable[Job]) -> Iterator[Step]:
        stream: StreamSearch | None = None  # It follows people through the video in hand.
        lanes = self._searches["colour"].detector.backend.lanes
        for job, outcome in look_ahead(self._prepare, _pending(recording, jobs), lanes):
            if isinstance(outcome, Frame):
                stream = stream or self._stream_for(outcome)
                step = self._follow(job, outcome, stream)
            elif outcome is None:
                step, stream = Step(job, findings=stream.finish() if stream else None, ends_job=True), None
            else:
                step = replace(outcome, ends_job=job.entry.kind != "video")
            yield replace(step, flight_notes=tuple(recording.notes)) if step.ends_job else step

    def _prepare(self, item: tuple[Job, PendingFrame | Skipped | None]) -> tuple[Job, Step | Frame | None]:
        """A photo is searched here and now. A video's frame must wait for its turn."""
        job, pending = item
        try:
            frame = pending.decode() if isinstance(pending, PendingFrame) else pending
            if isinstance(frame, Skipped):
                return job, Step(job, skipped=frame.reason)
            if frame is None or frame.stream_time_s is not None:
                return job, frame
            return job, self._step(job, frame, self._search_for(frame).search(frame))
        except Exception as error:
            return job, _failure(job, error)

    def _stream_for(self, frame: Frame) -> "StreamSearch":
        from edge_agent.pipeline.stream import StreamSearch  # A scan of photos does not wait for it.

        return StreamSearch(self._search_for(frame), self._settings.every_frame)

    def _follow(self, job: Job, frame: Frame, stream: "StreamSearch") -> Step:
        try:
            findings = stream.search(frame)
            problems = filter(None, (stream.problem, stream.fog_problem))
            return self._step(job, replace(frame, notes=(*frame.notes, *problems)), findings)
        except Exception as error:
            return _failure(job, error)

    def _step(self, job: Job, frame: Frame, findings: Findings) -> Step:
        search = self._search_for(frame)
        bundle, notes = search.detector.bundle, list(frame.notes)
        if frame.unlocated_reason:
            notes.append(f"unlocated: {frame.unlocated_reason}")
        if frame.spectrum not in bundle.manifest.spectra:
            notes.append(f"{bundle.label} was not trained on {frame.spectrum} pictures and may miss people")
        backend = search.detector.backend.name
        searched = SearchedFrame(frame.index, frame.stream_time_s or 0, bundle.label, backend, tuple(notes))
        for_station = self._settings.station and findings.footprints
        return Step(
            job, searched, findings, keyframe_of(frame, KEYFRAME_PX, search.terrain) if for_station else None
        )

    def _search_for(self, frame: Frame) -> FrameSearch:
        with self._opening:
            if frame.spectrum not in self._searches:
                search, bundle = self._searches["colour"], self._bundles[frame.spectrum]
                if bundle != self._bundles["colour"]:
                    search = replace(search, detector=Detector(bundle, self._settings.backend))
                self._searches[frame.spectrum] = search
            return self._searches[frame.spectrum]


def _pending(
    recording: Recording, jobs: Iterable[Job]
) -> Iterator[tuple[Job, PendingFrame | Skipped | None]]:
    """None ends a video."""
    for job in jobs:
        yield from ((job, pending) for pending in recording.read(job.entry, job.from_s))
        if job.entry.kind == "video":
            yield job, None


def _failure(job: Job, error: Exception) -> Step:
    """One strange file must not keep the rest of the card from being searched. A broken model must."""
    if isinstance(error, SkysweepError):
        raise error
    return Step(job, skipped=f"searching it failed: {one_line(error)}")
