"""GPX 1.0 and 1.1. It has no areas, so map programs save one as a track that closes."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import fromstring

from sweep_core.formats.areas.names import means_no_fly
from sweep_core.records.area import Shape


def read_gpx(data: bytes) -> Iterator[Shape]:
    root = fromstring(data.lstrip())
    for waypoint in root.iterfind("{*}wpt"):
        yield _shape(waypoint, [waypoint])
    for route in root.iterfind("{*}rte"):
        if points := route.findall("{*}rtept"):
            yield _shape(route, points)
    for track in root.iterfind("{*}trk"):
        for segment in track.iterfind("{*}trkseg"):
            if points := segment.findall("{*}trkpt"):
                yield _shape(track, points)


def _shape(owner: Element, points: Sequence[Element]) -> Shape:
    name = owner.findtext("{*}name", "")
    vertices = tuple((float(point.attrib["lon"]), float(point.attrib["lat"])) for point in points)
    kind = "line" if len(set(vertices)) > 1 else "point"
    return Shape.model_validate(
        {"name": name, "kind": kind, "vertices": vertices, "no_fly": means_no_fly(name)}
    )
