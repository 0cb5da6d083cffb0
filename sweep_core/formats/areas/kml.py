"""KML, and KMZ, which is KML in a zip file."""

import io
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import fromstring

from sweep_core.formats.areas.names import means_no_fly
from sweep_core.formats.zips import opened_zip
from sweep_core.records.area import Shape

MAX_UNPACKED_BYTES = 64 * 2**20


def read_kmz(data: bytes) -> Iterator[Shape]:
    with opened_zip(io.BytesIO(data)) as archive:
        members = [
            member
            for member in archive.infolist()
            if member.filename.lower().endswith(".kml") and not member.filename.startswith("__MACOSX/")
        ]
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MB")
        for member in members:
            yield from read_kml(archive.read(member))


def read_kml(data: bytes) -> Iterator[Shape]:
    return _within(fromstring(data.lstrip()), in_no_fly_folder=False)


def _within(element: Element, in_no_fly_folder: bool) -> Iterator[Shape]:
    tag, name = element.tag.rpartition("}")[2], element.findtext("{*}name", "")
    # A document's name is often just the file's, such as "Search area and no-fly zones".
    no_fly = in_no_fly_folder or (tag != "Document" and means_no_fly(name))
    if tag != "Placemark":
        for child in element:
            yield from _within(child, no_fly)
        return
    for kind, rings in _geometries(element):
        yield Shape.model_validate(
            {"name": name, "kind": kind, "vertices": rings[0], "holes": rings[1:], "no_fly": no_fly}
        )


def _geometries(parent: Element) -> Iterator[tuple[str, list[list[tuple[float, ...]]]]]:
    for element in parent:
        tag = element.tag.rpartition("}")[2]
        if tag in ("MultiGeometry", "MultiTrack"):
            yield from _geometries(element)
        elif tag == "Polygon":
            holes = element.findall("{*}innerBoundaryIs//{*}coordinates")
            yield (
                "polygon",
                list(map(_vertices, [element.find("{*}outerBoundaryIs//{*}coordinates"), *holes])),
            )
        elif tag in ("Point", "LineString", "LinearRing"):
            yield "point" if tag == "Point" else "line", [_vertices(element.find("{*}coordinates"))]
        elif tag == "Track":
            positions = [(coord.text or "").split()[:2] for coord in element.iterfind("{*}coord")]
            yield "line", [[tuple(map(float, position)) for position in positions if position]]


def _vertices(coordinates: Element | None) -> list[tuple[float, ...]]:
    text = "" if coordinates is None else coordinates.text or ""
    vertices = []
    for position in ",".join(part.strip() for part in text.split(",")).split():
        if not re.fullmatch(r"[^,]+,[^,]+(,[^,]*)?", position):
            raise ValueError(f"{position[:60]!r} is not longitude,latitude with decimal points")
        vertices.append(tuple(map(float, position.split(",")[:2])))
    return vertices
