"""One scan, from its settings to its files."""

import shutil
import time
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from edge_agent.scan.journal import Journal
from edge_agent.scan.notes import FrameNotes
from edge_agent.scan.progress import ScanProgress
from edge_agent.scan.report import write_report
from edge_agent.scan.results import ranked_hits, replacing, write_results
from edge_agent.scan.searching import Searched, Searches, search_recording
from edge_agent.scan.summary import Summary
from edge_agent.sources.pending import Skipped
from edge_agent.sources.recorded import Recording
from sweep_core.errors import InputError
from sweep_core.geo.terrain import find_terrain
from sweep_core.link.credentials import find_access
from sweep_core.records.base import derived_id
from sweep_core.search.pictures import ALL_KINDS

if TYPE_CHECKING:
    from edge_agent.pipeline.clues import Clues
    from edge_agent.scan.uplink import Uplink

# Hidden, so that a later scan of the folder around it does not take its pictures for photos.
WORK_FOLDER = ".unfinished"


@dataclass(frozen=True)
class ScanSettings:
    paths: list[Path]
    out: Path
    model: str | None = None
    min_score: float | None = None
    backend: str = "auto"
    telemetry: Path | None = None
    camera: Path | None = None
    dem: Path | None = None
    station: str | None = None
    config: Path | None = None
    every_frame: bool = False
    clues: "Clues | None" = None

    def fingerprint(self) -> str:
        """Changes with anything that would change what is found in a frame, or where it goes."""
        files = (self.telemetry, self.camera, self.dem)
        return derived_id(self, *(path.stat().st_mtime_ns for path in files if path))


def scan(settings: ScanSettings, progress: ScanProgress) -> Summary:
    """Searches, writes the results and delivers them. After Ctrl-C it writes what it has."""
    if settings.out.exists() and not settings.out.is_dir():
        raise InputError(f"--out {settings.out} is a file, not a folder")
    terrain = find_terrain(settings.dem)
    access = find_access(settings.station, settings.config) if settings.station else None
    with ExitStack() as stack:
        kinds = ALL_KINDS if access else ("crop",)
        searches = stack.enter_context(
            Searches(settings.model, settings.backend, terrain, settings.min_score, kinds, settings.clues)
        )
        started = time.perf_counter()
        recording = Recording(settings.paths, settings.telemetry, settings.camera, terrain)
        work = settings.out / WORK_FOLDER / settings.fingerprint()
        work.mkdir(parents=True, exist_ok=True)
        journal = stack.enter_context(closing(Journal(work / "journal.sqlite")))
        uplink = None
        if access:
            # Imported here, as most scans have no station and HTTP is slow to load.
            from edge_agent.scan.uplink import Uplink

            uplink = stack.enter_context(
                closing(Uplink(work / "outbox.sqlite", access, progress.warn, recording.placing_files))
            )
        results = search_recording(
            recording, searches, journal.searched_before.__contains__, settings.every_frame
        )
        with progress.showing(recording.estimated_frames):
            tally = _gather(results, journal, uplink, progress)
        hits = ranked_hits(journal)
        write_results(settings.out, journal, hits)
        colour = searches["colour"].detector
        summary = Summary(
            frames=journal.frame_count(),
            skipped=tally.skipped,
            seconds=round(time.perf_counter() - started, 3),
            model=", ".join(sorted(tally.models)) or colour.bundle.label,
            backend=colour.backend.name,
            hits=len(hits),
            unlocated_hits=sum(hit.position is None for hit in hits),
            notes=[*recording.notes, *tally.notes.lines()],
            complete=tally.complete,
        )
        write_report(settings.out, journal, hits, summary)
        summary.seconds = round(time.perf_counter() - started, 3)
        with replacing(settings.out / "summary.json") as stream:
            print(summary.model_dump_json(indent=2), file=stream)
        if uplink and tally.complete:
            uplink.finish()
    if tally.complete:
        shutil.rmtree(work)
        with suppress(OSError):  # It may still hold another scan's work.
            work.parent.rmdir()
    return summary


@dataclass
class _Tally:
    skipped: list[Skipped] = field(default_factory=list)
    models: set[str] = field(default_factory=set)
    notes: FrameNotes = field(default_factory=FrameNotes)
    complete: bool = False


def _gather(
    results: Iterable[Searched | Skipped], journal: Journal, uplink: "Uplink | None", progress: ScanProgress
) -> _Tally:
    tally, last_frame = _Tally(), None
    with suppress(KeyboardInterrupt):
        for result in results:
            if isinstance(result, Skipped):
                tally.skipped.append(result)
                progress.warn(f"not searched: {result.file}: {result.reason}")
                progress.advance(())
                continue
            # The outbox comes first: a frame that is in the journal is never searched, or sent, again.
            if uplink:
                uplink.send(result)
            journal.add(result.key, result.frame, result.findings, result.settled)
            if result.frame is not last_frame:
                bundle = result.search.detector.bundle
                tally.models.add(bundle.label)
                tally.notes.add(result.frame, bundle)
                progress.advance(result.findings.sightings if result.findings else ())
            last_frame = result.frame
        tally.complete = True
    return tally
