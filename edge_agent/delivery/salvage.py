"""Reads the outbox on another machine's disk without writing to that disk."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edge_agent.delivery.outbox import FILE_NAME, Outbox
from sweep_core.errors import InputError


def find_outbox(path: Path) -> Path:
    """The file itself, or the only outbox in a folder and the folders below it."""
    if not path.is_dir():
        if not path.is_file():
            raise InputError(f"{path} does not exist")
        return path
    found = sorted(path.rglob(FILE_NAME))
    if not found:
        raise InputError(f"there is no {FILE_NAME} in {path}")
    if len(found) > 1:
        raise InputError(f"{path} has {len(found)} outboxes, so name one: {', '.join(map(str, found[:5]))}")
    return found[0]


@contextmanager
def copy_of(path: Path) -> Iterator[Outbox]:
    """After a power cut the last commits are in the `-wal` file beside the outbox, so both are copied."""
    with tempfile.TemporaryDirectory(prefix="skysweep-outbox-") as folder:
        copy = Path(folder) / FILE_NAME
        shutil.copyfile(path, copy)
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{path}-wal", f"{copy}-wal")
        if copy.stat().st_size == 0:
            raise InputError(f"{path} is empty")
        try:
            outbox = Outbox(copy, copied_from=path)
        except InputError as error:
            raise InputError(str(error).replace(str(copy), str(path))) from error
        with outbox:
            yield outbox
