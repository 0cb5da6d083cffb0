"""What an agent hands to the station in one go, and the station's answer."""

from typing import Annotated

from pydantic import AwareDatetime, Field

from sweep_core.records.base import Id, Latitude, Longitude, Record, ShortText
from sweep_core.records.camera import Camera, Spectrum
from sweep_core.records.footprint import Footprint
from sweep_core.records.pose import Pose
from sweep_core.records.sighting import Picture, Sighting
from sweep_core.records.status import AgentStatus

DELIVERY_PATH = "/api/v1/deliveries"
MAX_DELIVERY_ITEMS = 500
MAX_DELIVERY_BYTES = 16 * 2**20
MAX_KEYFRAME_BYTES = 11 * 2**20
"""The most that fits one delivery once it is in base64."""


class Keyframe(Record):
    """A full-size frame, kept so that what the detector missed can be searched again."""

    frame_id: Id
    frame_name: ShortText = ""
    time: AwareDatetime
    time_trusted: bool = True
    spectrum: Spectrum = "colour"
    camera: Camera | None = None
    pose: Pose | None = None
    corners: Annotated[tuple[tuple[Longitude, Latitude], ...], Field(min_length=4, max_length=4)] | None = (
        None
    )
    """Where the image's corners lie on the ground, clockwise from the top left. Longitude first."""
    jpeg: Annotated[bytes, Field(max_length=MAX_KEYFRAME_BYTES)]


class Delivery(Record):
    """Stored whole or not at all. Any part may be repeated, and parts may come in any order."""

    incident_id: Id | None = None
    """What the aircraft was flying for when it saw these; None leaves it to the station."""
    sightings: Annotated[tuple[Sighting, ...], Field(max_length=MAX_DELIVERY_ITEMS)] = ()
    pictures: Annotated[tuple[Picture, ...], Field(max_length=MAX_DELIVERY_ITEMS)] = ()
    footprints: Annotated[tuple[Footprint, ...], Field(max_length=MAX_DELIVERY_ITEMS)] = ()
    keyframes: Annotated[tuple[Keyframe, ...], Field(max_length=MAX_DELIVERY_ITEMS)] = ()
    status: AgentStatus | None = None
    abridged: bool = False
    """Cut down to fit the radio. At the same revision, the full record replaces an abridged one."""


class Receipt(Record):
    """Sent only after the station's commit."""

    sightings: dict[Id, int]
    """The revision now stored for each sighting of the delivery."""
    incident_id: Id
    """What the aircraft is flying for now."""
