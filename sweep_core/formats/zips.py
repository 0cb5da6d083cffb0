"""Zip files, whose damage the standard library reports in many ways."""

import errno
import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from zipfile import BadZipFile, ZipFile


@contextmanager
def opened_zip(source: Path | BinaryIO) -> Iterator[ZipFile]:
    """Damage met inside the `with` comes out as a ValueError. A fault of the disk stays an OSError."""
    try:
        with ZipFile(source) as file:
            yield file
    except (BadZipFile, EOFError, RuntimeError, lzma.LZMAError, zlib.error) as error:
        raise ValueError(error) from error
    except OSError as error:
        if error.errno not in (None, errno.EINVAL):  # Broken bzip2, and a seek to before the start.
            raise
        raise ValueError("it is damaged") from error
