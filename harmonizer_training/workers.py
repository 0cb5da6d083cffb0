"""Spreads work over the cores."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import TypeVar

import cv2
import numpy as np

from harmonizer_training.faults import refuse
from harmonizer_training.progress import Progress
from sweep_core.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
_ITEMS_WORTH_A_PROCESS = 2


def attempt_all(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    workers: int | None = None,
    progress: Progress | None = None,
) -> tuple[list[Result], list[str]]:
    """On threads, for work that is mostly inside OpenCV: the results in order, and why any are missing."""
    results, faults = [], []
    pool = ThreadPoolExecutor(workers or usable_cores())
    try:
        for done, attempt in enumerate([pool.submit(work, item) for item in items], 1):
            try:
                results.append(attempt.result())
            except InputError as error:
                faults.append(str(error))
            if progress:
                progress(done, len(items))
    finally:
        pool.shutdown(cancel_futures=True)
    return results, faults


def in_parallel(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    workers: int | None = None,
    progress: Progress | None = None,
) -> list[Result]:
    """Unusable inputs are all found, then refused together."""
    results, faults = attempt_all(work, items, workers, progress)
    refuse(faults)
    return results


def in_processes(
    work: Callable[[Item], Result], items: Sequence[Item], workers: int | None = None
) -> Iterator[Result]:
    """For work that is mostly Python. Results come in the items' order."""
    workers = min(workers or usable_cores(), len(items) // _ITEMS_WORTH_A_PROCESS)
    if workers < 2:
        yield from map(work, items)
        return
    # Spawned, since a fork would inherit the locks of OpenCV's and torch's threads.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _prepare_worker)
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)


def _prepare_worker() -> None:
    cv2.setNumThreads(1)
    # Having freed one large block, glibc keeps smaller ones rather than faulting them in for every frame.
    np.empty(30 * 2**20, np.uint8)


def usable_cores() -> int:
    return max(1, cv2.getNumberOfCPUs())  # unlike os.cpu_count, it heeds a container's quota
