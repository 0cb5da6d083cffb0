"""Keeps networks as a backend has compiled them, which takes OpenVINO a second and TensorRT minutes."""

import hashlib
import logging
from contextlib import suppress

from sweep_core.home import home_folder
from sweep_core.records.base import derived_id

KEPT = 24
_HASH_BYTES = 32


class NotStoredError(Exception):
    """Says why the network must be compiled."""


class CompiledFile:
    """A hash of the rest, a line that names the compiler, and what that made of one network."""

    def __init__(self, network: bytes, settings: object, compiler: str) -> None:
        """`compiler` is the library's version and the device. What it makes is valid for no other."""
        name = derived_id(hashlib.sha256(network).hexdigest(), settings)
        self._path, self._compiler = home_folder() / "compiled" / f"{name}.blob", " ".join(compiler.split())

    def read(self) -> bytes:
        try:
            with self._path.open("rb") as file:
                digest, compiler, compiled = file.read(_HASH_BYTES), file.readline(), file.read()
        except OSError as error:
            raise NotStoredError("there is none yet") from error
        # A damaged network could load, and find nobody. This also catches what a power cut leaves.
        if digest != _digest(compiler, compiled):
            raise NotStoredError("the stored one is damaged")
        if (made_by := compiler.decode().strip()) != self._compiler:
            raise NotStoredError(f"the stored one is for {made_by}")
        with suppress(OSError):
            self._path.touch()
        return compiled

    def write(self, compiled: bytes) -> None:
        """Each deployment leaves another file, so those longest unused make room."""
        compiler = f"{self._compiler}\n".encode()
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            others = set(self._path.parent.glob("*.blob")) - {self._path}
            with suppress(FileNotFoundError):  # Another process is making room too.
                for path in sorted(others, key=lambda path: -path.stat().st_mtime)[KEPT - 1 :]:
                    path.unlink()
            with self._path.open("wb") as file:
                file.writelines((_digest(compiler, compiled), compiler, compiled))
        except OSError as error:
            logging.getLogger(__name__).warning("the network will be compiled at each start: %s", error)

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)


def _digest(compiler: bytes, compiled: bytes) -> bytes:
    digest = hashlib.sha256(compiler)
    digest.update(compiled)
    return digest.digest()
