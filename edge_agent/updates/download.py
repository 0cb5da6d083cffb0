"""Fetches a bundle's files from the station, going on from wherever the last try ended."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import httpx

from edge_agent.delivery.client import StationUnreachable
from sweep_core.errors import InputError
from sweep_core.files import move_over
from sweep_core.inference.bundle import MANIFEST_FILE, Manifest, sha256_of
from sweep_core.link.credentials import write_private
from sweep_core.link.model_orders import MODEL_FILES_PATH, SignedBundle


def download(
    client: httpx.Client,
    bundle: SignedBundle,
    manifest: Manifest,
    folder: Path,
    reserve_bytes: int,
    on_progress: Callable[[float], None],
) -> None:
    """`manifest` is the verified one. A file gets its real name only once it matches its hash there."""
    folder.mkdir(parents=True, exist_ok=True)
    sizes = {name: bundle.sizes.get(name, 0) for name in manifest.runtime_files}
    wanted = [name for name in sizes if not _matches(folder / name, manifest.sha256.get(name))]

    def lacking_bytes() -> int:
        return sum(max(sizes[name] - _size(_part(folder, name)), 0) for name in wanted)

    if wanted and lacking_bytes() > shutil.disk_usage(folder).free - reserve_bytes:
        raise InputError(f"the aircraft's disk has no room for its {lacking_bytes() / 1e6:.0f} MB")
    while wanted:
        name, part = wanted[0], _part(folder, wanted[0])
        resumed = part.exists()
        _fetch(
            client,
            f"{MODEL_FILES_PATH}/{bundle.id}/{name}",
            part,
            sizes[name],
            lambda: on_progress(1 - lacking_bytes() / max(sum(sizes.values()), 1)),
        )
        if _matches(part, manifest.sha256.get(name)):
            move_over(part, folder / wanted.pop(0))
            continue
        arrived = _size(part)
        part.unlink()
        # A power cut can leave rubbish in the part that was already here, which is no fault of the bundle.
        if not resumed:
            raise InputError(
                f"{name} is truncated: the station has {arrived:,} of its {sizes[name]:,} bytes"
                if arrived < sizes[name]
                else f"{name} is damaged: it does not match its signed hash"
            )
    write_private(folder / MANIFEST_FILE, bundle.manifest)


def _fetch(client: httpx.Client, path: str, part: Path, size: int, on_chunk: Callable[[], None]) -> None:
    start = _size(part)
    headers = {"accept-encoding": "identity"} | ({"range": f"bytes={start}-"} if start else {})
    with part.open("ab", buffering=0) as file:
        if start < size:
            with client.stream("GET", path, headers=headers) as answer:
                if answer.status_code == httpx.codes.NOT_FOUND:
                    raise InputError(f"the station has lost its {part.stem}: upload the bundle again")
                if answer.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
                    return
                if not answer.is_success:
                    raise StationUnreachable(f"the station answered {answer.status_code} for {part.stem}")
                if answer.status_code != httpx.codes.PARTIAL_CONTENT:
                    file.truncate(start := 0)
                for chunk in answer.iter_bytes():
                    start += file.write(chunk)
                    if start > size:
                        return
                    on_chunk()
        os.fsync(file.fileno())


def _part(folder: Path, name: str) -> Path:
    return folder / f"{name}.part"


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _matches(path: Path, sha256: str | None) -> bool:
    return path.is_file() and sha256_of(path) == sha256
