"""What an agent hands to the station in one go, and the station's answer."""

from typing import Annotated

from pydantic import Field

from sweep_core.records.base import Id, Record
from sweep_core.records.footprint import Footprint
from sweep_core.records.sighting import Picture, Sighting
from sweep_core.records.status import AgentStatus

DELIVERY_PATH = "/api/v1/deliveries"
MAX_DELIVERY_ITEMS = 500
MAX_DELIVERY_BYTES = 16 * 2**20


class Delivery(Record):
    """Stored whole or not at all. Any part may be repeated, and parts may come in any order."""

    incident_id: Id | None = None
    """What the aircraft was flying for when it saw these; None leaves it to the station."""
    sightings: Annotated[tuple[Sighting, ...], Field(max_length=MAX_DELIVERY_ITEMS)] = ()
    pictures: Annotated[tuple[Picture, ...], Field(max_length=MAX_DELIVERY_ITEMS)] = ()
    footprints: Annotated[tuple[Footprint, ...], Field(max_length=MAX_DELIVERY_ITEMS)] = ()
    status: AgentStatus | None = None


class Receipt(Record):
    """Sent only after the station's commit."""

    sightings: dict[Id, int]
    """The revision now stored for each sighting of the delivery."""
    incident_id: Id
    """What the aircraft is flying for now."""
