"""Area and mission files are read by their ending, which an upload lacks."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sweep_core.errors import InputError


@contextmanager
def named_as(upload: Path, name: str) -> Iterator[Path]:
    """Takes the upload over. Refusals name the user's file and not the station's."""
    with tempfile.TemporaryDirectory(dir=upload.parent) as folder:
        ending = re.search(r"\.[a-zA-Z0-9]+$", name)  # Any other might be one that no file can have.
        path = upload.replace(Path(folder) / f"file{ending[0] if ending else ''}")
        try:
            yield path
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None
