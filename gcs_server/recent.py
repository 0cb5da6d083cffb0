"""A mapping that holds only what was kept last."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Recent(Mapping[Key, Value]):
    def __init__(self, limit: int, weigh: Callable[[Value], int] = lambda _: 1) -> None:
        self._room, self._weigh = limit, weigh
        self._held: dict[Key, Value] = {}

    def __getitem__(self, key: Key) -> Value:
        return self._held[key]

    def __iter__(self) -> Iterator[Key]:
        """Oldest first."""
        return iter(self._held)

    def __len__(self) -> int:
        return len(self._held)

    def keep(self, key: Key, value: Value) -> Value:
        self.drop(key)
        self._held[key] = value
        self._room -= self._weigh(value)
        while self._room < 0:
            self.drop(next(iter(self._held)))
        return value

    def drop(self, key: Key) -> None:
        if key in self._held:
            self._room += self._weigh(self._held.pop(key))

    def clear(self) -> None:
        for key in list(self._held):
            self.drop(key)
