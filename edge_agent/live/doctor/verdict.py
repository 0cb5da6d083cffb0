"""The outcome of one check."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Verdict:
    part: str
    state: Literal["ok", "warn", "FAIL", "skip"]
    found: str
    remedy: str = ""

    def __str__(self) -> str:
        return f"{self.state:<5} {self.part:<10} {self.found}" + (
            f"\n{'':<17}To mend: {self.remedy}" * bool(self.remedy)
        )


def comes_true(condition: Callable[[], object], patience_s: float) -> bool:
    deadline_s = time.monotonic() + patience_s
    while not condition():
        if time.monotonic() > deadline_s:
            return False
        time.sleep(0.05)
    return True
