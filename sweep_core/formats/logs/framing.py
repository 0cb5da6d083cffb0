"""Splits a binary log into its records, many at a time, and finds its place again after damage."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

CHUNK_BYTES = 2**20
LOOKAHEAD_BYTES = 320
"""More than the longest record and the start of the next."""

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.intp]
Finder = Callable[[Bytes, int], tuple[Offsets, Offsets]]
"""Given bytes and their count, the starts and ends of all that looks like a record, in order of start.
`LOOKAHEAD_BYTES` of zeros follow the bytes, so it may look past their end."""


def chunks_of_records(path: Path, find: Finder) -> Iterator[tuple[Bytes, Offsets]]:
    """Stretches of the file, each with the offsets at which its records start."""
    rest = b""
    with path.open("rb") as file:
        while True:
            chunk = file.read(CHUNK_BYTES)
            size = len(rest) + len(chunk)
            data = np.frombuffer(b"".join((rest, chunk, bytes(LOOKAHEAD_BYTES))), np.uint8)
            limit = max(size - LOOKAHEAD_BYTES, 0) if chunk else size
            starts, ends = find(data, size)
            whole = (starts < limit) & (ends <= size)
            starts, ends = _without_overlaps(starts[whole], ends[whole])
            yield data, starts
            if not chunk:
                return
            rest = data[ends.max(initial=limit) : size].tobytes()


def _without_overlaps(starts: Offsets, ends: Offsets) -> tuple[Offsets, Offsets]:
    """What looks like a record inside an earlier one is only its contents."""
    kept = np.ones(len(starts), np.bool_)
    for index in np.flatnonzero(ends[:-1] > starts[1:]).tolist():
        if kept[index]:
            kept[index + 1 : np.searchsorted(starts, ends[index])] = False
    return starts[kept], ends[kept]
