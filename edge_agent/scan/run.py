"""One scan, from its settings to its files."""

import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import TYPE_CHECKING

from edge_agent.scan.inputs import Inputs, choose_bundles
from edge_agent.scan.journal import Journal
from edge_agent.scan.notes import gathered
from edge_agent.scan.progress import ScanProgress
from edge_agent.scan.report import report_template, write_report
from edge_agent.scan.results import ranked_hits, replacing, write_results
from edge_agent.scan.searching import Searcher
from edge_agent.scan.settings import ScanSettings
from edge_agent.scan.steps import Job, Step
from edge_agent.scan.summary import Summary
from sweep_core.errors import InputError

if TYPE_CHECKING:
    from edge_agent.scan.uplink import Uplink

# Hidden, so that a later scan of the folder around it does not take its pictures for photos.
WORK_FOLDER = ".unfinished"


def scan(settings: ScanSettings, progress: ScanProgress) -> Summary:
    """Searches, writes the results and delivers them. After Ctrl-C it writes what it has."""
    if settings.out.exists() and not settings.out.is_dir():
        raise InputError(f"--out {settings.out} is a file, not a folder")
    access = None
    if settings.station:
        # Imported here, as most scans have no station and HTTP is slow to load.
        from edge_agent.scan.uplink import Uplink
        from sweep_core.link.credentials import find_access

        access = find_access(settings.station, settings.config)
    bundles = choose_bundles(settings.model)
    started = time.perf_counter()
    inputs = Inputs(settings, bundles)
    with ExitStack() as stack:
        loading = time.perf_counter()
        threading.Thread(target=report_template).start()  # Loading a network leaves a core idle.
        search = _open_search(inputs, progress, stack)
        started += time.perf_counter() - loading
        work = settings.out / WORK_FOLDER / inputs.fingerprint()
        work.mkdir(parents=True, exist_ok=True)
        journal = stack.enter_context(Journal(work / "journal.sqlite"))
        uplink = None
        if access:
            placing_files = inputs.recording.placing_files
            uplink = stack.enter_context(
                closing(Uplink(work / "outbox.sqlite", access, progress.warn, placing_files))
            )
        jobs = journal.begin(inputs.jobs())
        with progress.showing(inputs.recording.estimated_frames, journal.frame_count()):
            complete = _gather(search(jobs), journal, uplink, progress)
        summary = _write(inputs, journal, complete, started)
        if uplink and complete:
            uplink.finish()
    if complete:
        # A virus scanner on Windows may be holding a file. What is left there does no harm.
        shutil.rmtree(work, ignore_errors=True)
        with suppress(OSError):  # It may still hold another scan's work.
            work.parent.rmdir()
    return summary


def _open_search(
    inputs: Inputs, progress: ScanProgress, stack: ExitStack
) -> Callable[[Sequence[Job]], Iterator[Step]]:
    if inputs.settings.cluster:
        from edge_agent.scan.cluster import Cluster

        return stack.enter_context(closing(Cluster(inputs.settings.cluster, inputs, progress.warn))).steps
    searcher = stack.enter_context(closing(Searcher(inputs.settings, inputs.bundles, inputs.terrain)))
    return partial(searcher.steps, inputs.recording)


def _gather(steps: Iterable[Step], journal: Journal, uplink: "Uplink | None", progress: ScanProgress) -> bool:
    """False after Ctrl-C."""
    warning = None
    with suppress(KeyboardInterrupt):
        for step in steps:
            # The outbox comes first: what is in the journal is never searched, or sent, again.
            if uplink:
                uplink.send(step)
            journal.add(step)
            # Each frame of a video may be refused for one reason.
            if step.skipped and warning != (line := f"not searched: {step.job.entry.name}: {step.skipped}"):
                progress.warn(warning := line)
            if step.frame or step.skipped:
                progress.advance(step.findings.sightings if step.findings else ())
        return True
    return False


def _write(inputs: Inputs, journal: Journal, complete: bool, started: float) -> Summary:
    out, hits = inputs.settings.out, ranked_hits(journal)
    write_results(out, journal, hits)
    detectors = journal.detectors() or [(inputs.bundles["colour"].label, inputs.settings.backend)]
    model, backend = (", ".join(sorted(set(names))) for names in zip(*detectors, strict=True))
    summary = Summary(
        frames=journal.frame_count(),
        skipped=journal.skipped(),
        seconds=0,
        model=model,
        backend=backend,
        hits=len(hits),
        unlocated_hits=sum(hit.position is None for hit in hits),
        notes=[*journal.flight_notes(), *gathered(journal.frame_notes())],
        complete=complete,
    )
    write_report(out, journal, hits, summary)
    summary.seconds = round(time.perf_counter() - started, 3)
    with replacing(out / "summary.json") as stream:
        print(summary.model_dump_json(indent=2), file=stream)
    return summary
