"""`locate`, `inspect`, `calibrate` and `prepare`, as users run them."""

import csv
import io
import json
import subprocess
import sys
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
import tomli
import tomli_w
from rasterio.transform import Affine
from support import flights
from support.agents import CREDENTIALS
from support.cli import refusal, skysweep
from support.flights import START, Shot, miss_m
from support.photos import write_dji_photo, write_photo

from edge_agent.geolocation.describe import describe
from edge_agent.geolocation.points import read_points
from edge_agent.geolocation.prepare import fetch_tiles, places_of, tiles_around
from sweep_core.errors import InputError, SkysweepError
from sweep_core.formats.recalibrations import stored_recalibrations
from sweep_core.geo.attitude import angles
from sweep_core.geo.track import Mount

BLANK = np.full((360, 480, 3), (20, 90, 40), np.uint8)


def rows_of(done):
    return list(csv.DictReader(io.StringIO(done.stdout)))


def position(row):
    return SimpleNamespace(lat=float(row["lat"]), lon=float(row["lon"]))


def test_locate_keeps_the_order_joins_ids_and_names_what_it_cannot_place(tmp_path):
    lines = ["Funde;;;", "", "Image;X;Y;ID"]
    for name, shot in {
        "Höhe/수색.jpg": Shot(0, -60, 80, mount=(0, -50, 0)),
        "b.jpg": Shot(-60, 0, 80, mount=(90, -50, 0)),
    }.items():
        lat, lon = flights.place(shot.east_m, shot.north_m)
        write_dji_photo(
            tmp_path / name, BLANK, lat=lat, lon=lon, yaw_deg=shot.mount[0], pitch_deg=-50, focal_35mm=25
        )
        lines += [
            f"{name};{x:.2f};{y:.2f};{mark}".replace(".", ",").replace(",jpg", ".jpg")
            for mark, (x, y) in (("p", shot.pixel(0, 0, 20)), ("", shot.pixel(5, 5)))
        ]
    write_photo(tmp_path / "plain.jpg", BLANK)
    lines += ["plain.jpg;1;1;", "=missing.jpg;1;1;", "B.JPG;900;1;"]
    (tmp_path / "points.csv").write_text("\n".join(lines), encoding="utf-8-sig")
    done = skysweep(
        "locate", tmp_path / "points.csv", "--images", tmp_path, status=3, env={"LC_ALL": "de_DE.UTF-8"}
    )
    rows = rows_of(done)
    assert done.stdout.startswith("image,x,y,lat,lon,alt_m,radius_m\nHöhe/수색.jpg,")
    assert [
        miss_m(position(row), *at) < 1.5 for row, at in zip(rows, [(0, 0), (5, 5)] * 2, strict=False)
    ] == [True] * 4
    assert rows[0]["lat"] == rows[2]["lat"]
    assert [(row["image"], row["lat"]) for row in rows[4:]] == [
        ("plain.jpg", ""),
        ("./=missing.jpg", ""),
        ("B.JPG", ""),
    ]
    for cause in ("line 8: plain.jpg", "no position", "no such image", "outside the image"):
        assert cause in done.stderr


def test_locate_takes_a_videos_frame(tmp_path):
    shots = [Shot(0, 3 * step, 60) for step in range(5)]
    flights.write_srt(tmp_path / "a.srt", [flights.subtitle(shot, 0) for shot in shots], 5)
    flights.write_video(tmp_path / "a.mp4", [BLANK] * 5, 5)
    (tmp_path / "p.csv").write_text("image,frame,x,y\na.mp4,3,239.5,179.5\n")
    [row] = rows_of(skysweep("locate", tmp_path / "p.csv", "--images", tmp_path))
    assert miss_m(position(row), 0, 9) < 0.1


@pytest.mark.parametrize(
    ("option", "cause"), [("--dem", "terrain"), ("--telemetry", "log"), ("--camera", "camera file")]
)
def test_a_missing_file_gets_one_line(tmp_path, option, cause):
    write_dji_photo(tmp_path / "a.jpg", BLANK)
    (tmp_path / "p.csv").write_text("image,x,y\na.jpg,1,1\n")
    line = refusal("locate", tmp_path / "p.csv", "--images", tmp_path, option, tmp_path / "gone")
    assert f"gone: no such {cause}" in line


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a,b\n1,2", "no header row"), ("image,x,y\na.jpg,1", "line 2"), ("image,x,y\na.jpg,12,34,5", "line 2")],
)
def test_a_wrong_points_file_is_named(tmp_path, text, cause):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_points(tmp_path / "p.csv")


def test_photos_alone_load_no_heavy_reader(tmp_path):
    write_dji_photo(tmp_path / "a.jpg", BLANK)
    script = (
        "import sys, pathlib; from edge_agent.sources.recorded import Recording\n"
        "assert [item.decode().pose for item in Recording([pathlib.Path(sys.argv[1])])]\n"
        "assert not {'av', 'rasterio', 'pyproj', 'pymavlink'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_inspect_prints_json_and_refuses_what_it_cannot_read(tmp_path):
    found = json.loads(
        skysweep("inspect", write_dji_photo(tmp_path / "a.jpg", BLANK, lat=-33.5, lon=-70.25)).stdout
    )
    assert (found["kind"], found["count"], found["first"]["lat"], found["first"]["lon"]) == (
        "photo",
        1,
        -33.5,
        -70.25,
    )
    (tmp_path / "a.srt").touch()
    assert "a.srt: no telemetry" in refusal("inspect", tmp_path / "a.srt")


def test_inspect_knows_every_kind_of_real_file(shared_data):
    kinds = {
        "srt/p4_rtk.SRT": "subtitles",
        "logs/test.BIN": "log",
        "tuniu/dsm.tif": "terrain",
        "tuniu/100_0005_0018.tif": "photo",
    }
    kinds |= {
        "missions/SectionTest.plan": "mission",
        "missions/cmac-image-wp.txt": "mission",
        "areas/sartopo_regions.json": "area",
    }
    for name, kind in kinds.items():
        found = json.loads(json.dumps(describe(shared_data / "flight" / name), allow_nan=False))
        assert (found["kind"], found["count"] > 0, {"lat", "lon"} <= found["first"].keys()) == (
            kind,
            True,
            True,
        )
    assert describe(shared_data / "flight/cuav/params_half.json")["kind"] == "camera"


def test_calibration_recovers_a_crooked_mount_and_a_delay_from_two_passes(tmp_path, monkeypatch):
    true = Mount(yaw_deg=95, pitch_deg=-86, lean_deg=-3)

    def there_and_back(time_s):
        """Its speed varies, since at a steady speed a delay looks just like a tilt."""
        north_m, heading = -40 * np.cos(time_s * np.pi / 20), 0 if time_s < 20 else 180
        body = (heading, 4 * np.sin(time_s), 6 * np.cos(0.7 * time_s))
        return Shot(10 if heading else -8, north_m, 70, body, angles(true.axes))

    lines = ["image,x,y"]
    for time_s in (7, 8.5, 10, 11.5, 13, 27, 28.5, 30, 31.5, 33):
        name = f"{START + timedelta(seconds=time_s + 0.3):%Y%m%dT%H%M%S.%f}Z.jpg"
        write_photo(tmp_path / name, BLANK)
        lines.append("{},{:.1f},{:.1f}".format(name, *there_and_back(time_s).pixel(0, 0)))
    (tmp_path / "clicks.txt").write_text("\n".join(lines))
    (tmp_path / "lens.toml").write_text("horizontal_fov_deg = 70")
    log = flights.write_tlog(tmp_path / "a.tlog", there_and_back, 40)
    options = ("--images", tmp_path, "--telemetry", log, "--camera")
    monkeypatch.setenv("SKYSWEEP_HOME", str(tmp_path / "home"))
    (tmp_path / "hawk.toml").write_text(tomli_w.dumps({"station": CREDENTIALS}))
    results = "--out", tmp_path / "found.toml", "--aircraft", tmp_path / "hawk.toml"
    skysweep("calibrate", tmp_path / "clicks.txt", *options, tmp_path / "lens.toml", *results)
    found = Mount(**tomli.loads((tmp_path / "found.toml").read_text())["mount"])
    assert (found.yaw_deg, found.pitch_deg, found.lean_deg) == pytest.approx((95, -86, -3), abs=0.7)
    stored = stored_recalibrations()[CREDENTIALS["aircraft_id"]]
    assert (stored.mount, stored.replaces) == (found, (Mount(),))
    assert found.delay_s == pytest.approx(0.3, abs=0.04)
    rows = rows_of(skysweep("locate", tmp_path / "clicks.txt", *options, tmp_path / "found.toml"))
    assert max(miss_m(position(row), 0, 0) for row in rows) < 0.7


@pytest.fixture
def tile_server(tmp_path, monkeypatch):
    """Serves what a test puts in `.files`, on loopback."""
    monkeypatch.setenv("SKYSWEEP_HOME", str(tmp_path / "home"))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            body = server.files.get(self.path)
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Length", str(len(body or b"") + server.missing_bytes))
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.missing_bytes = {}, [], 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        tile = flights.write_terrain(
            tmp_path / "t.tif",
            np.full((360, 360), 400, np.float32),
            Affine(1 / 360, 0, -71, 0, -1 / 360, -33),
        )
        server.tile = tile.read_bytes()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def tile_path(tenths):
    name = f"Copernicus_DSM_COG_{tenths}_S34_00_W071_00_DEM"
    return f"/{name}/{name}.tif"


def test_prepared_terrain_is_fetched_once_and_then_used_unasked(tmp_path, tile_server):
    tile_server.files[tile_path(10)] = tile_server.tile
    assert skysweep("prepare", "-33.5,-70.5", "--source", tile_server.url).stdout.strip().endswith("_DEM.tif")
    fetch_tiles([(-34, -71)], tile_server.url, print)
    assert tile_server.asked == [tile_path(10)]

    photos = tmp_path / "card"
    exif = {"GPSAltitude": 420, "FocalLengthIn35mmFilm": 24}
    write_photo(
        photos / "a.jpg",
        BLANK,
        lat=-33.5,
        lon=-70.5,
        exif=exif,
        xmp={"GimbalYawDegree": 0, "GimbalPitchDegree": -45},
    )
    (photos / "p.csv").write_text("image,x,y\na.jpg,239.5,179.5\n")
    [row] = rows_of(skysweep("locate", photos / "p.csv", "--images", photos))
    assert miss_m(position(row), 0, 20, (-33.5, -70.5)) < 0.1


def test_a_tile_withheld_at_30_m_comes_at_90_and_sea_is_passed_over(tile_server):
    tile_server.files[tile_path(30)] = tile_server.tile
    [path] = fetch_tiles([(-34, -72), (-34, -71)], tile_server.url, print)
    assert "COG_30_S34" in path.name


@pytest.mark.parametrize(
    ("fault", "cause"), [("page", "sign-in page"), ("dropped", "could not be fetched"), ("sea", "at sea")]
)
def test_a_failed_fetch_leaves_nothing_behind(tmp_path, tile_server, fault, cause):
    tile_server.files = (
        {} if fault == "sea" else {tile_path(10): b"<html>" if fault == "page" else tile_server.tile}
    )
    tile_server.missing_bytes = 10 * (fault == "dropped")
    with pytest.raises(SkysweepError, match=cause):
        fetch_tiles([(-34, -71)], tile_server.url, print)
    assert not list((tmp_path / "home" / "terrain").iterdir())


def test_the_tiles_of_an_area_include_a_margin_and_cross_the_180th_meridian(tmp_path):
    ring = [[179.5, -17.5], [-179.5, -17.5], [-179.5, -17.01], [179.5, -17.5]]
    (tmp_path / "a.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    assert tiles_around(places_of(str(tmp_path / "a.geojson"))) == [
        (-18, 179),
        (-18, -180),
        (-17, 179),
        (-17, -180),
    ]
    with pytest.raises(InputError, match="limit"):
        tiles_around([(40, 0), (50, 10)])


def test_terrain_is_fetched_for_all_of_a_mission(tmp_path):
    rows = (f"{n} 0 3 16 0 0 0 0 47.5 {lon} 50 1" for n, lon in enumerate((8.9, 9.1, 8.9)))
    (tmp_path / "a.waypoints").write_text("\n".join(["QGC WPL 110", *rows]))
    assert tiles_around(places_of(str(tmp_path / "a.waypoints"))) == [(47, 8), (47, 9)]


def test_an_id_that_means_none_joins_no_rows_and_accents_join_however_typed(tmp_path):
    rows = (f"a.jpg,1,1,{name}" for name in ("NA", "-", "Zo\u00eb", "Zoe\u0308"))
    (tmp_path / "p.csv").write_text("\n".join(["image,x,y,id", *rows]), "utf-8")
    assert [point.id for point in read_points(tmp_path / "p.csv")] == ["", "", "Zoë", "Zoë"]
