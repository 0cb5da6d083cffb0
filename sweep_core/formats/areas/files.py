"""Opens an area file of any kind."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from sweep_core.errors import InputError
from sweep_core.formats.areas.geojson import read_geojson
from sweep_core.formats.areas.gpx import read_gpx
from sweep_core.formats.areas.kml import read_kml, read_kmz
from sweep_core.formats.documents import parsing, read_document
from sweep_core.records.area import Shape

_READERS = {
    ".kml": read_kml,
    ".kmz": read_kmz,
    ".gpx": read_gpx,
    ".geojson": read_geojson,
    ".json": read_geojson,
}
AREA_SUFFIXES = frozenset(_READERS)


def read_shapes(path: Path) -> list[Shape]:
    """Every point, line and polygon, in the file's order. There is at least one."""
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"{path}: an area file ends in {', '.join(_READERS)}")
    with parsing(path, "area file", ParseError):
        shapes = list(reader(read_document(path)))
    if not shapes:
        raise InputError(f"{path}: it holds no area, line or point")
    return shapes


def area_m2(shape: Shape) -> float:
    """On the ellipsoid, less its holes."""
    from pyproj import Geod  # It takes a tenth of a second to load.

    ellipsoid = Geod(ellps="WGS84")
    outer, *holes = (
        abs(ellipsoid.polygon_area_perimeter([lon for lon, _ in ring], [lat for _, lat in ring])[0])
        for ring in (shape.vertices, *shape.holes)
    )
    return outer - sum(holes)


def describe_areas(path: Path) -> dict[str, Any]:
    shapes = read_shapes(path)
    lon, lat = next((shape for shape in shapes if shape.is_area), shapes[0]).vertices[0]
    return {
        "kind": "area",
        "count": sum(len(ring) for shape in shapes for ring in (shape.vertices, *shape.holes)),
        "first": {"lat": lat, "lon": lon},
        "shapes": list(map(_described, shapes)),
    }


def _described(shape: Shape) -> dict[str, Any]:
    lon, lat = shape.vertices[0]
    facts = {
        "name": shape.name,
        "kind": shape.kind,
        "vertices": len(shape.vertices),
        "first": {"lat": lat, "lon": lon},
    }
    if shape.is_area:
        facts |= {
            "holes": len(shape.holes),
            "no_fly": shape.no_fly,
            "area_ha": round(area_m2(shape) / 1e4, 2),
        }
    return facts
