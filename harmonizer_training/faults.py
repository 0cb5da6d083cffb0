"""Names several faults in one line, so that they need not be found one run at a time."""

from collections.abc import Sequence

from sweep_core.errors import InputError

_SHOWN = 10


def refuse(faults: Sequence[str]) -> None:
    if faults:
        more = f"; and {len(faults) - _SHOWN} more" if len(faults) > _SHOWN else ""
        raise InputError("; ".join(faults[:_SHOWN]) + more)
