"""A mission as a line for Google Earth or CalTopo, with its no-fly zones."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from sweep_core.records.mission import AltitudeFrame, Mission

KML_NAMESPACE = "http://www.opengis.net/kml/2.2"

Tree = dict[str, "Tree | list[Tree] | str | float"]
"""Tags and what they hold. A list repeats its tag."""


def write_kml(mission: Mission) -> bytes:
    flown = [item for item in mission.items if item.has_position]
    # A height above take-off is a true altitude only where the take-off's own is known.
    home_m = mission.home.alt_m if mission.home else 0
    frames = {item.frame for item in flown}
    absolute = frames <= (
        {AltitudeFrame.SEA_LEVEL, AltitudeFrame.HOME} if home_m else {AltitudeFrame.SEA_LEVEL}
    )
    lifts_m: dict[int, float] = (
        {AltitudeFrame.HOME: home_m} if absolute else {AltitudeFrame.SEA_LEVEL: -home_m}
    )
    path = [(item.lon, item.lat, item.alt_m + lifts_m.get(item.frame, 0)) for item in flown]
    placemarks: list[Tree] = [
        {
            "name": "Flight",
            "Style": {"LineStyle": {"color": "ff00a5ff", "width": 3}},
            "LineString": {
                "altitudeMode": "absolute" if absolute else "relativeToGround",
                "coordinates": _coordinates(path),
            },
        },
        {"name": "Take-off", "Point": {"coordinates": _coordinates([path[0][:2]])}},
    ]
    for inclusion, vertices in mission.fence_polygons():
        ring = _coordinates((lon, lat) for lat, lon in (*vertices, vertices[0]))
        placemarks.append(
            {
                "name": "Stay inside" if inclusion else "No-fly zone",
                "Style": {"PolyStyle": {"color": "2000ff00" if inclusion else "600000ff"}},
                "Polygon": {"outerBoundaryIs": {"LinearRing": {"coordinates": ring}}},
            }
        )
    return kml_document({"Placemark": placemarks})


def kml_document(contents: Tree, namespaces: dict[str, str] | None = None) -> bytes:
    root = Element("kml", {"xmlns": KML_NAMESPACE} | (namespaces or {}))
    _grow(root, {"Document": contents})
    indent(root)
    return bytes(tostring(root, encoding="UTF-8", xml_declaration=True))


def _grow(parent: Element, tree: Tree) -> None:
    for tag, contents in tree.items():
        for content in contents if isinstance(contents, list) else [contents]:
            child = SubElement(parent, tag)
            if isinstance(content, dict):
                _grow(child, content)
            else:
                child.text = str(content)


def _coordinates(positions: Iterable[tuple[float, ...]]) -> str:
    return " ".join(",".join(f"{value:.7f}" for value in position) for position in positions)
