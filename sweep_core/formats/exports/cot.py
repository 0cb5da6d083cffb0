"""Cursor-on-Target events, which TAK shows as markers."""

from datetime import datetime, timedelta
from xml.etree.ElementTree import Element

from sweep_core.formats.exports.hit import ExportedHit, child, utc_text, xml_bytes
from sweep_core.geo.datums import ellipsoid_from_amsl
from sweep_core.records.sighting import Position
from sweep_core.search.merging import SIGMAS_IN_RADIUS

LIFE = timedelta(hours=12)
"""From when it is sent. A team must keep the marker after it walks out of range."""
UNKNOWN = "9999999"


def cot_event(
    hit: ExportedHit, position: Position, sent_at: datetime, life: timedelta = LIFE, exercise: bool = False
) -> bytes:
    """An event with no life left withdraws the marker."""
    event = Element("event", version="2.0", uid=f"skysweep-{hit.id}", type="a-u-G", how="m-g")
    event.attrib.update(time=utc_text(sent_at), start=utc_text(sent_at), stale=utc_text(sent_at + life))
    if exercise:
        event.set("opex", "e")
    height = position.alt_amsl_m
    child(
        event,
        "point",
        lat=f"{position.lat:.7f}",
        lon=f"{position.lon:.7f}",
        hae=UNKNOWN if height is None else f"{ellipsoid_from_amsl(height, position.lat, position.lon):.1f}",
        ce=f"{position.radius_m / SIGMAS_IN_RADIUS:.1f}",
        le=UNKNOWN,
    )
    detail = child(event, "detail")
    child(detail, "contact", callsign=hit.name)
    child(detail, "remarks", hit.description)
    return xml_bytes(event)
