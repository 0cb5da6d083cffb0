"""A hit as other tools are told of it."""

import re
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from sweep_core.geo.geodesy import from_local
from sweep_core.records.sighting import Position

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


@dataclass(frozen=True)
class ExportedHit:
    id: str
    name: str
    position: Position | None
    score: float
    state: str
    colour: str
    """As #RRGGBB."""
    seen_at: datetime
    team: str = ""
    notes: tuple[str, ...] = ()

    @property
    def description(self) -> str:
        within = (
            f"Within {self.position.radius_m:.1f} m, nine times in ten." if self.position else "No position."
        )
        team = f" Team: {self.team}." if self.team else ""
        facts = f"{self.state}.{team} {within} Score {self.score:.0%}. Seen {utc_text(self.seen_at)}."
        return "\n".join([facts, *self.notes])


class Export(NamedTuple):
    title: str
    hits: list[ExportedHit]

    @property
    def located(self) -> list[tuple[ExportedHit, Position]]:
        return [(hit, hit.position) for hit in self.hits if hit.position]

    @property
    def remark(self) -> str:
        missing = ", ".join(hit.name for hit in self.hits if not hit.position)
        return f"Left out for lack of a position: {missing}" if missing else "Every hit has a position."


def utc_text(time: datetime) -> str:
    return f"{time.astimezone(timezone.utc):%Y-%m-%dT%H:%M:%SZ}"


def circle(position: Position) -> list[tuple[float, float]]:
    """A closed, anticlockwise ring of longitude and latitude at the error radius."""
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    lat, lon = from_local(
        position.radius_m * np.cos(angles), position.radius_m * np.sin(angles), position.lat, position.lon
    )
    ring = list(zip(lon.round(7).tolist(), lat.round(7).tolist(), strict=True))
    return [*ring, ring[0]]


def child(parent: ElementTree.Element, tag: str, text: str = "", **attributes: str) -> ElementTree.Element:
    element = ElementTree.SubElement(
        parent, tag, {key: _NOT_IN_XML.sub("", value) for key, value in attributes.items()}
    )
    element.text = _NOT_IN_XML.sub("", text)
    return element


def xml_bytes(root: ElementTree.Element) -> bytes:
    text: bytes = ElementTree.tostring(root, encoding="UTF-8", xml_declaration=True)
    return text
