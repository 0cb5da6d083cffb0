import csv
import html
import io
import json
from datetime import datetime, timedelta, timezone

import fastkml
import gpxpy
import mgrs
import pytest
import shapely
from hypothesis import example, given
from hypothesis import strategies as st
from lxml import etree

from sweep_core.formats.exports.coordinates import coordinates
from sweep_core.formats.exports.cot import cot_event
from sweep_core.formats.exports.files import FORMATS
from sweep_core.formats.exports.hit import Export, ExportedHit
from sweep_core.geo.geodesy import distance_m
from sweep_core.records.sighting import Position

PLACES = [(46.5, 8.25), (38.8895, -77.0352), (-35.36, 149.165), (-13.16, -72.545)]
NASTY = "=cmd|'/c x'!A1 <b>\"&]]>, Höhe 수색"
SEEN = datetime(2026, 5, 1, 14, tzinfo=timezone(timedelta(hours=2)))
HITS = [
    ExportedHit(
        f"{n:016x}",
        NASTY,
        place and Position(lat=place[0], lon=place[1], alt_amsl_m=100, radius_m=6),
        0.8,
        "Person",
        "#D91F2C",
        SEEN,
        "@team",
        (f"+{NASTY}\x0b\nmore",),
    )
    for n, place in enumerate([*PLACES, None])
]


def written(form):
    return FORMATS[form].write(Export(NASTY, HITS))


def valid(text, schema_file, shared_data):
    root = etree.fromstring(text)
    etree.XMLSchema(file=str(shared_data / "flight/schemas" / schema_file)).assertValid(root)
    return root


def test_kml(shared_data):
    valid(written("kml"), "ogckml22.xsd", shared_data)
    (document,) = fastkml.KML.parse(io.BytesIO(written("kml"))).features
    points = [next(iter(mark.geometry.geoms)) for mark in document.features]
    assert [(point.y, point.x) for point in points] == PLACES
    for mark in document.features:
        assert "<" not in mark.name + mark.description
        assert html.unescape(mark.name) == NASTY
    assert "lack of a position" in document.description


def test_gpx(shared_data):
    valid(written("gpx"), "gpx.xsd", shared_data)
    points = gpxpy.parse(written("gpx").decode()).waypoints
    assert [(point.latitude, point.longitude) for point in points] == PLACES
    assert {(point.name, point.time, "Within 6.0 m" in point.description) for point in points} == {
        (NASTY, SEEN, True)
    }


def test_geojson():
    shapes = shapely.from_geojson(written("geojson")).geoms
    for (lat, lon), point, ring in zip(PLACES, list(shapes)[::2], list(shapes)[1::2], strict=True):
        assert (point.y, point.x) == (lat, lon)
        assert ring.exterior.is_ccw
        assert distance_m(lat, lon, *ring.exterior.coords[5][::-1]) == pytest.approx(6, abs=0.05)
    features = json.loads(written("geojson"))["features"]
    assert len({feature["id"] for feature in features}) == 8
    assert features[0]["properties"]["title"] == NASTY


def test_csv_keeps_unlocated_hits_and_runs_no_formula():
    rows = list(csv.DictReader(io.StringIO(written("csv").decode("utf-8-sig"), newline="")))
    assert [(float(row["lat"]), float(row["lon"])) for row in rows[:4]] == PLACES
    assert (rows[4]["lat"], rows[4]["seen_utc"]) == ("", "2026-05-01T12:00:00Z")
    assert {row[column][0] for row in rows for column in ("name", "team", "notes")} == {"'"}


def test_an_old_hit_expires_in_the_future_under_a_stable_uid(shared_data):
    for hit, place in zip(HITS, PLACES, strict=False):
        first, again = (
            valid(cot_event(hit, hit.position, SEEN + timedelta(days=n)), "cot_event.xsd", shared_data)
            for n in (1, 2)
        )
        point = first.find("point").attrib
        assert (float(point["lat"]), float(point["lon"]), point["ce"]) == (*place, "2.8")
        assert (first.get("uid"), first.get("stale")) == (again.get("uid"), "2026-05-03T00:00:00Z")
        assert first.find("detail/contact").get("callsign") == NASTY
    # Sea level at Washington is 33 m below the ellipsoid.
    washington = etree.fromstring(cot_event(HITS[1], HITS[1].position, SEEN))
    assert float(washington.find("point").get("hae")) == pytest.approx(67, abs=1.5)


@given(st.floats(-79.9, 83.9).filter(lambda lat: abs(lat) > 1e-4), st.floats(-179.99, 179.99))
@example(60.4, 5.3)
@example(78.2, 15.6)
@example(79.5, 8.5)
def test_mgrs_agrees_with_an_independent_library(lat, lon):
    ours = coordinates(lat, lon).mgrs.replace(" ", "")
    assert distance_m(*mgrs.MGRS().toLatLon(ours), lat, lon) < 1.5


def test_known_coordinates():
    assert coordinates(38.8895, -77.0352).mgrs == "18S UJ 23486 06483"
    assert coordinates(60.4, 5.3).utm.startswith("32V")
    assert coordinates(-9.9999999, -0.5).degrees_minutes == "10°00.000'S 0°30.000'W"
    assert coordinates(89, 0).mgrs is None
