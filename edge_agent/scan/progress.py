"""A scan's progress bar and warnings, on standard error."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from sweep_core.records.sighting import Sighting

# Where standard error is a log or a pipe there is no bar, but a line this often.
LINE_INTERVAL_S = 5


class ScanProgress:
    def __init__(self) -> None:
        self._total = self._frames = self._sightings = 0
        self._line_due_s = time.monotonic() + LINE_INTERVAL_S
        self._show: Callable[[], None] = self._print_line

    @contextmanager
    def showing(self, estimated_frames: int, searched_before: int) -> Iterator[None]:
        self._total, self._frames = estimated_frames, searched_before
        if not sys.stderr.isatty():
            yield
            return
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

        columns = "Searching", BarColumn(), MofNCompleteColumn(), "{task.description}", TimeRemainingColumn()
        console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        # While it shows, what is printed to standard error goes above it.
        with Progress(*columns, console=console, refresh_per_second=2, transient=True) as bar:
            task = bar.add_task("frames", total=estimated_frames, completed=searched_before)
            self._show = lambda: bar.update(
                task, completed=self._frames, total=self._total, description=self._tally
            )
            yield

    def advance(self, sightings: Iterable[Sighting]) -> None:
        self._frames += 1
        self._total = max(self._total, self._frames)
        self._sightings += sum(sighting.revision == 1 for sighting in sightings)
        self._show()

    def warn(self, message: str) -> None:
        print(message, file=sys.stderr)

    @property
    def _tally(self) -> str:
        return f"frames, {self._sightings} sightings"

    def _print_line(self) -> None:
        if time.monotonic() >= self._line_due_s:
            self._line_due_s = time.monotonic() + LINE_INTERVAL_S
            self.warn(f"searched {self._frames}/{self._total} {self._tally}")
