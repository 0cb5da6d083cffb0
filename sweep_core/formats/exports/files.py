"""GeoJSON as CalTopo reads it, KML, GPX and CSV."""

import csv
import html
import io
import json
from collections.abc import Callable
from typing import Literal, NamedTuple
from uuid import UUID
from xml.etree.ElementTree import Element

from sweep_core.formats.exports.coordinates import coordinates
from sweep_core.formats.exports.hit import Export, child, circle, utc_text, xml_bytes

FormatName = Literal["geojson", "kml", "gpx", "csv"]


def to_geojson(export: Export) -> bytes:
    features = []
    for hit, position in export.located:
        marker = {
            "class": "Marker",
            "title": hit.name,
            "description": hit.description,
            "marker-symbol": "point",
            "marker-color": hit.colour,
            "radius_m": round(position.radius_m, 2),
            "score": round(hit.score, 3),
            "state": hit.state,
        }
        shape = {"class": "Shape", "title": f"{hit.name} radius", "stroke": hit.colour, "fill": hit.colour}
        parts = (
            ("Point", [round(position.lon, 7), round(position.lat, 7)], marker),
            ("Polygon", [circle(position)], shape),
        )
        features += [
            {
                "type": "Feature",
                "id": str(UUID(f"{hit.id}{number:016x}")),  # CalTopo's own ids are UUIDs.
                "geometry": {"type": kind, "coordinates": places},
                "properties": properties,
            }
            for number, (kind, places, properties) in enumerate(parts)
        ]
    collection = {
        "type": "FeatureCollection",
        "name": export.title,
        "description": export.remark,
        "features": features,
    }
    return json.dumps(collection, ensure_ascii=False).encode()


def to_kml(export: Export) -> bytes:
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = child(root, "Document")
    # Google Earth shows names and descriptions as HTML, so their text is escaped for that as well.
    child(document, "name", html.escape(export.title, quote=False))
    child(document, "description", html.escape(export.remark, quote=False))
    for hit, position in export.located:
        placemark = child(document, "Placemark", id=f"hit-{hit.id}")
        child(placemark, "name", html.escape(hit.name, quote=False))
        child(placemark, "description", html.escape(hit.description, quote=False))
        style = child(placemark, "Style")
        for part in ("IconStyle", "LineStyle"):
            child(child(style, part), "color", f"ff{bytes.fromhex(hit.colour[1:])[::-1].hex()}")
        both = child(placemark, "MultiGeometry")
        child(child(both, "Point"), "coordinates", f"{position.lon:.7f},{position.lat:.7f}")
        child(
            child(both, "LineString"),
            "coordinates",
            " ".join(f"{lon:.7f},{lat:.7f}" for lon, lat in circle(position)),
        )
    return xml_bytes(root)


def to_gpx(export: Export) -> bytes:
    root = Element("gpx", version="1.1", creator="Skysweep", xmlns="http://www.topografix.com/GPX/1/1")
    metadata = child(root, "metadata")
    child(metadata, "name", export.title)
    child(metadata, "desc", export.remark)
    for hit, position in export.located:
        lon = (round(position.lon, 7) + 180) % 360 - 180  # GPX has -180 but no 180.
        point = child(root, "wpt", lat=f"{position.lat:.7f}", lon=f"{lon:.7f}")
        if position.alt_amsl_m is not None:
            child(point, "ele", f"{position.alt_amsl_m:.1f}")
        child(point, "time", utc_text(hit.seen_at))
        child(point, "name", hit.name)
        child(point, "desc", hit.description)
        child(point, "src", f"skysweep-{hit.id}")
    return xml_bytes(root)


def to_csv(export: Export) -> bytes:
    text = io.StringIO()
    table = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    table.writerow(
        ["id", "name", "state", "lat", "lon", "radius_m", "mgrs", "score", "seen_utc", "team", "notes"]
    )
    for hit in export.hits:
        place: list[float | str] = [""] * 4
        if at := hit.position:
            place = [
                round(at.lat, 7),
                round(at.lon, 7),
                round(at.radius_m, 2),
                coordinates(at.lat, at.lon).mgrs or "",
            ]
        words = map(_inert, (hit.team, "\n".join(hit.notes)))
        table.writerow(
            [
                f"skysweep-{hit.id}",
                _inert(hit.name),
                hit.state,
                *place,
                round(hit.score, 3),
                utc_text(hit.seen_at),
                *words,
            ]
        )
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel assumes a local code page.


def _inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula."""
    return f"'{text}" if text.lstrip()[:1] in ("=", "+", "-", "@") else text


class Format(NamedTuple):
    media_type: str
    write: Callable[[Export], bytes]


FORMATS: dict[FormatName, Format] = {
    "geojson": Format("application/geo+json", to_geojson),
    "kml": Format("application/vnd.google-earth.kml+xml", to_kml),
    "gpx": Format("application/gpx+xml", to_gpx),
    "csv": Format("text/csv", to_csv),
}
