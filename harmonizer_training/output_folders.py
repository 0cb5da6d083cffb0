"""A stage replaces its own earlier output, and nothing else."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from sweep_core.errors import InputError


def is_occupied(out: Path) -> bool:
    return out.exists() and (out.is_file() or any(out.iterdir()))


def claim_folder(out: Path, manifest: str, contents: Iterable[str], inputs: Iterable[Path]) -> None:
    """Empties what an earlier run left, and refuses to touch anything else.

    The manifest is left blank: it marks the folder as ours, and as unfinished until the run fills it in.
    """
    for source in inputs:
        if source.resolve().is_relative_to(out.resolve()) or out.resolve().is_relative_to(source.resolve()):
            raise InputError(f"the output {out} overlaps the input {source}: choose another folder")
    if not (out / manifest).is_file() and is_occupied(out):
        raise InputError(f"{out} already holds something else: choose a new or empty folder")
    out.mkdir(parents=True, exist_ok=True)
    (out / manifest).write_bytes(b"")
    for path in (out / name for name in contents):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
