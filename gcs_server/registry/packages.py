"""A bundle as it arrives: a folder, or a zip of one."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from gcs_server.errors import TooLarge
from gcs_server.storage.files import require_room
from sweep_core.errors import InputError
from sweep_core.formats.zips import opened_zip
from sweep_core.inference.bundle import HASHED_FILES, MANIFEST_FILE, WEIGHTS_FILE, Bundle

CARD_FILE = "README.md"
MAX_BUNDLE_BYTES = 4 * 2**30
MAX_TEXT_BYTES = 256 * 2**10
_TEXTS = (MANIFEST_FILE, CARD_FILE)
_TAKEN = (*_TEXTS, *(name for name in HASHED_FILES if name != WEIGHTS_FILE))


@contextmanager
def unpacked(source: Path, name: str, scratch: Path) -> Iterator[Bundle]:
    """A checked copy of what an aircraft needs. Errors call the source by `name`."""
    with tempfile.TemporaryDirectory(dir=scratch) as made:
        folder = Path(made)
        try:
            (_copy if source.is_dir() else _extract)(source, folder)
            bundle = Bundle.open(folder)
        except InputError as error:
            raise type(error)(str(error).replace(made, name).replace(str(source), name)) from None
        for spectrum in bundle.manifest.spectra:
            bundle.manifest.binding_canaries(spectrum)
        yield bundle


def _copy(source: Path, folder: Path) -> None:
    present = [name for name in _TAKEN if (source / name).is_file()]
    _require_fitting(source, {name: (source / name).stat().st_size for name in present}, folder)
    for name in present:
        shutil.copyfile(source / name, folder / name)


def _extract(source: Path, folder: Path) -> None:
    try:
        with opened_zip(source) as archive:
            members = {PurePosixPath(one.filename.replace("\\", "/")): one for one in archive.infolist()}
            roots = [path.parent for path in members if path.name == MANIFEST_FILE]
            if len(roots) != 1:
                raise InputError(f"{source} must hold one bundle, and has {len(roots)} {MANIFEST_FILE} files")
            present = {name: members[roots[0] / name] for name in _TAKEN if roots[0] / name in members}
            _require_fitting(source, {name: member.file_size for name, member in present.items()}, folder)
            for name, member in present.items():
                with archive.open(member) as packed, (folder / name).open("wb") as file:
                    shutil.copyfileobj(packed, file)
    except ValueError as error:
        raise InputError(f"{source} is not a whole zip of a bundle's folder: {error}") from None


def _require_fitting(source: Path, sizes: dict[str, int], folder: Path) -> None:
    if sum(sizes.values()) > MAX_BUNDLE_BYTES:
        raise TooLarge(f"{source} is larger than {MAX_BUNDLE_BYTES // 2**30} GiB, the limit for a bundle")
    for name in _TEXTS:
        if sizes.get(name, 0) > MAX_TEXT_BYTES:
            raise TooLarge(f"{name} in {source} is larger than {MAX_TEXT_BYTES // 2**10} KiB")
    require_room(folder, sum(sizes.values()))
