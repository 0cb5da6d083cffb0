"""What a recording yields: frames that are yet to be decoded, and input that cannot be searched."""

from collections.abc import Callable
from dataclasses import dataclass

from sweep_core.errors import InputError
from sweep_core.records.frame import Frame


@dataclass(frozen=True)
class Skipped:
    file: str
    reason: str


@dataclass(frozen=True)
class PendingFrame:
    name: str
    index: int
    read: Callable[[], Frame]

    def decode(self) -> Frame | Skipped:
        """May be called on any thread, and lets others run meanwhile."""
        try:
            return self.read()
        except InputError as error:
            return Skipped(self.name, str(error))
        except MemoryError:
            return Skipped(self.name, "there is not enough memory to decode it")
