"""When something that was sent should be sent again."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from edge_agent.delivery.outbox import Item
from sweep_core.link.wire import Report

QUICK_TRIES = 12
"""More failures in a row than bad luck explains."""
LONGEST_WAIT_S = 8.0


@dataclass(frozen=True)
class Turn:
    """The state of the link as a packet is chosen."""

    now_s: float
    number: int
    """What that packet's number will be."""
    answered_number: int
    """The highest that the station has acknowledged."""
    patience_s: float
    """How long an answer may take."""


@dataclass
class Attempts:
    count: int = 0
    at_s: float = -math.inf
    number: int = 0

    def is_due(self, turn: Turn) -> bool:
        """Never sent, or as good as lost. What keeps failing slows down, and so blocks nothing else."""
        waited_s = turn.now_s - self.at_s
        if self.count > QUICK_TRIES:
            return waited_s >= min(LONGEST_WAIT_S, turn.patience_s * (self.count - QUICK_TRIES))
        return self.number <= turn.answered_number or waited_s >= turn.patience_s

    def note(self, turn: Turn) -> None:
        self.count, self.at_s, self.number = self.count + 1, turn.now_s, turn.number

    def forget(self) -> None:
        self.count, self.at_s, self.number = 0, -math.inf, 0


@dataclass(frozen=True)
class Offer:
    """A packet's body, and the items that its acknowledgement settles."""

    report: Report
    items: tuple[Item, ...] = ()


Source = Callable[[Turn], Offer | None]
