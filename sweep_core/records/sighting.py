"""One thing seen on one pass, and the pictures of it."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from sweep_core.records.base import Box, Fraction, Id, Latitude, Longitude, Record, Revision, ShortText
from sweep_core.records.pose import Pose

MAX_LOOKS = 64
MAX_PICTURE_BYTES = 4 * 2**20

SightingKind = Literal["person", "movement", "clue"]
"""A clue is a hot spot or a patch of clothing colour; the sighting's `model` says which."""
PictureKind = Literal["thumbnail", "crop", "context"]


class Position(Record):
    lat: Latitude
    lon: Longitude
    alt_amsl_m: float | None = None
    radius_m: float = Field(gt=0)
    """The true place is within this distance nine times in ten."""


class Ray(Record):
    """A line of sight, kept so that better terrain or calibration can place a sighting again."""

    pose: Pose
    right: float
    down: float
    """With `right`, the undistorted direction in the camera's frame, at unit distance ahead."""
    lens_sigma_deg: float = 0


class Look(Record):
    """One box in one frame."""

    frame_id: Id
    frame_name: ShortText = ""
    frame_index: int = 0
    box: Box
    score: Fraction
    ray: Ray | None = None


class Sighting(Record):
    id: Id
    revision: Revision = 1
    time: AwareDatetime
    time_trusted: bool = True
    kind: SightingKind = "person"
    score: Fraction
    model: ShortText
    position: Position | None = None
    unlocated_reason: ShortText | None = None
    looks: Annotated[tuple[Look, ...], Field(max_length=MAX_LOOKS)] = ()
    appearance: Annotated[bytes, Field(max_length=64)] = b""
    """A colour signature from `sweep_core.search.appearance`; empty where unknown."""
    apart_from: Annotated[tuple[Id, ...], Field(max_length=16)] = ()
    """Sightings seen beside this one in a frame, and so never part of the same hit."""


class Picture(Record):
    """A JPEG of a sighting. Of each kind, the highest revision stands."""

    sighting_id: Id
    kind: PictureKind
    revision: Revision = 1
    jpeg: Annotated[bytes, Field(max_length=MAX_PICTURE_BYTES)]
    box: Box | None = None
    """Where the sighting is, in this picture's pixels."""
