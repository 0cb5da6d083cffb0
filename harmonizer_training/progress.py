"""Shows how far a long job has come, and how long it has left."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn
from rich.progress import Progress as Bar

Progress = Callable[[int, int], None]
"""Takes what is done, and the total."""

_LOG_EVERY_S = 30


@contextmanager
def shown(label: str, later_s: float = 0) -> Iterator[Progress]:
    """A bar on a terminal, and a line now and then in a log. `later_s` is the work that follows this job."""
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    first: tuple[float, int] | None = None
    logged_s = time.monotonic()
    with Bar(*columns, "{task.fields[left]}", console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=None, left="")

        def report(done: int, total: int) -> None:
            nonlocal first, logged_s
            now_s = time.monotonic()
            first = first or (now_s, done)
            left = ""
            if done > first[1]:
                left_s = (now_s - first[0]) / (done - first[1]) * (total - done)
                left = f"{timedelta(seconds=round(left_s))} left"
                left += f", about {timedelta(seconds=round(left_s + later_s))} in all" if later_s else ""
            bar.update(task, completed=done, total=total, left=left)
            if left and not console.is_terminal and now_s - logged_s > _LOG_EVERY_S:
                console.print(f"{label}: {done}/{total}, {left}")
                logged_s = now_s

        yield report
