"""An agent's report on its own health."""

from typing import Annotated

from pydantic import AwareDatetime, Field

from sweep_core.records.base import Fraction, Record, ShortText
from sweep_core.records.pose import Pose


class AgentStatus(Record):
    time: AwareDatetime
    model: ShortText
    backend: ShortText = ""
    frames_per_s: float = 0
    frame_age_s: float | None = None
    frames_dropped: int = 0
    """Since the agent started: those that a newer one replaced before the search was free."""
    temperature_c: float | None = None
    disk_free_bytes: int | None = None
    sightings_aboard: int = 0
    haze: Fraction = 0
    pose: Pose | None = None
    alerts: Annotated[tuple[ShortText, ...], Field(max_length=20)] = ()
