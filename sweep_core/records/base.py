"""What all records that cross a link have in common: strict validation and ids."""

import hashlib
import secrets
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

# 64 bits: short enough for a thin radio, and a clash among a million has odds of 1 in 37 million.
Id = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
Latitude = Annotated[float, Field(ge=-90, le=90)]
Longitude = Annotated[float, Field(ge=-180, le=180)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Revision = Annotated[int, Field(ge=1, lt=2**31)]
ShortText = Annotated[str, Field(max_length=500)]
Box = tuple[float, float, float, float]
"""x, y, width and height in pixels of the upright image."""


class Record(BaseModel):
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, ser_json_bytes="base64", val_json_bytes="base64"
    )


def random_id() -> str:
    return secrets.token_hex(8)


def derived_id(*parts: object) -> str:
    """The same id for the same parts, on any machine."""
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="surrogatepass")).hexdigest()[:16]
