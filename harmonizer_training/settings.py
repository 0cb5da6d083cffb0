"""What the settings of all stages share. Importable without torch."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Positive = Annotated[float, Field(gt=0)]
Device = Literal["auto", "cpu", "cuda"]
Frozen = Literal["none", "stem", "early", "backbone", "backbone+neck"]
"""How much of a network keeps its weights."""


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
