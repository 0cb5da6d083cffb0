"""The ground that one analysed frame saw."""

from typing import Annotated

from pydantic import AwareDatetime, Field

from sweep_core.records.base import Fraction, Id, Latitude, Longitude, Record, ShortText
from sweep_core.records.pose import Pose


class Footprint(Record):
    frame_id: Id
    frame_name: ShortText = ""
    time: AwareDatetime
    pose: Pose
    """The poses of an aircraft's footprints, in time order, are its track."""
    outline: Annotated[tuple[tuple[Longitude, Latitude], ...], Field(min_length=3, max_length=128)]
    """Longitude first, as in GeoJSON, and not closed."""
    radius_m: float = Field(ge=0)
    """The 90% error of the outline's place."""
    ground_sample_m: float = Field(gt=0)
    """Metres per pixel at the frame's centre."""
    quality: Fraction = 1
    """How well this frame could have shown a person."""
    haze: Fraction = 0
    """The share of contrast that haze took."""
