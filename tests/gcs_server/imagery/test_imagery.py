import math
import shutil
import sqlite3
import tracemalloc
from contextlib import closing

import cv2
import numpy as np
import pytest
from support.maps import FIGURE, write_orthophoto
from support.sightings import ORIGIN, RED, footprint_of, keyframe, pictures, sighting, square

from gcs_server.access.roles import CONSOLE
from gcs_server.hits.marks import mark_person
from gcs_server.imagery import ground
from gcs_server.imagery.tiles import Tile
from sweep_core.errors import InputError
from sweep_core.geo.geodesy import distance_m, from_local


def tile_at(lat, lon, zoom):
    y = (1 - math.asinh(math.tan(math.radians(lat))) / math.pi) / 2
    return Tile(zoom, int((lon + 180) / 360 * 2**zoom), int(y * 2**zoom))


def red_spot(picture, tile):
    image = cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_COLOR).astype(int)
    down, across = np.nonzero(image[..., 2] - image[..., 1] > 60)
    return tile.place((across.mean() + 0.5) / 256, (down.mean() + 0.5) / 256)


@pytest.mark.parametrize("zoom", [17, 20])
def test_keyframes_lie_on_the_map_where_their_ground_is(station, incident_id, deliver, zoom):
    tile = tile_at(*FIGURE, zoom)
    assert station.ground.tile(incident_id, tile) is None
    deliver(keyframes=[keyframe(0, 0, yaw_deg=35), keyframe(14, 14, yaw_deg=200), keyframe(camera=None)])
    assert distance_m(*red_spot(station.ground.tile(incident_id, tile), tile), *FIGURE) < 0.4


def test_a_reviewer_finds_every_picture_of_a_spot_and_marks_a_person_there(station, incident_id, deliver):
    near, far, lost = keyframe(yaw_deg=90), keyframe(300, 0), keyframe(pose=None)
    deliver(sighting(5, 8), keyframes=[near, far, lost, near])
    assert len(station.keyframes.in_order(incident_id)) == 3
    (shown,) = station.keyframes.showing(incident_id, *FIGURE)
    assert (shown.frame_id, shown.spot) == (near.frame_id, pytest.approx((240, 190), abs=0.5))

    hit = mark_person(station.keyframes, incident_id, near.frame_id, *shown.spot, CONSOLE)
    assert (hit.verdict, hit.sightings, distance_m(hit.lat, hit.lon, *FIGURE) < 0.1) == ("person", 1, True)
    thumbnail = cv2.imdecode(np.frombuffer(station.hits.picture(hit.id, "thumbnail", CONSOLE), np.uint8), 1)
    assert thumbnail[32, 32].tolist() == pytest.approx(RED, abs=15)
    assert mark_person(station.keyframes, incident_id, lost.frame_id, 5, 5, CONSOLE).lat is None
    with pytest.raises(InputError, match="not a usable JPEG"):
        deliver(keyframes=[keyframe().model_copy(update={"jpeg": b"junk"})])


@pytest.mark.databases("sqlite")
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_frame_with_absurd_geometry_is_kept_and_can_be_marked_but_spoils_no_map(
    station, incident_id, deliver
):
    good = keyframe()
    spoiled = [keyframe(corners=square(30)[:1] * 4)] + [
        keyframe(corners=square(30), camera=good.camera.model_copy(update=lens))
        for lens in ({"fx": 1e-300}, {"cy": 1e300}, {"distortion": (0, 0, 1e300, 0, 0)})
    ]
    deliver(keyframes=[good, *spoiled])
    assert [one.frame_id for one in station.keyframes.showing(incident_id, *FIGURE)] == [good.frame_id]
    for frame in spoiled:
        assert mark_person(station.keyframes, incident_id, frame.frame_id, 9, 9, CONSOLE).verdict == "person"


@pytest.mark.databases("sqlite")
def test_decoded_frames_are_kept_only_up_to_a_size(station, incident_id, deliver, monkeypatch):
    monkeypatch.setattr(ground, "DECODED_BYTES", 2 * 640 * 480 * 3)
    tiles = ground.GroundTiles(station.keyframes)
    deliver(keyframes=[keyframe(100 * n) for n in range(8)])
    tracemalloc.start()
    for n in range(8):
        assert tiles.tile(incident_id, tile_at(*map(float, from_local(100 * n, 0, *ORIGIN)), 21))
    held_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert ground.DECODED_BYTES < held_bytes < 2 * ground.DECODED_BYTES


@pytest.mark.databases("sqlite")
def test_a_purge_leaves_no_picture_on_the_disk(station, incident_id, deliver):
    seen, frame = sighting(0), keyframe()
    secret = pictures(seen)[0].jpeg[700:760]
    (hit,) = deliver(
        seen,
        pictures=pictures(seen) + pictures(sighting(0)),
        keyframes=[frame],
        footprints=[footprint_of(frame)],
    )
    stored = lambda: b"".join(path.read_bytes() for path in station.folder.rglob("*") if path.is_file())  # noqa: E731
    assert secret in stored()
    station.purge_pictures(incident_id, CONSOLE)
    assert secret not in stored()
    assert frame.jpeg not in stored()
    assert [one.id for one in deliver()] == [hit.id]
    assert station.ground.tile(incident_id, tile_at(*FIGURE, 18)) is None


def imported(station, source):
    return station.maps.add(shutil.copyfile(source, station.scratch / "upload"), source.name, CONSOLE)


def test_mbtiles_and_pmtiles_are_served_from_the_north_west(station, shared_data):
    source = shared_data / "flight/tiles/geography-class-png.mbtiles"
    added = imported(station, source)
    assert (added.min_zoom, added.max_zoom, added.bounds) == (
        0,
        1,
        pytest.approx((-180, -85.0511, 180, 85.0511)),
    )
    with closing(sqlite3.connect(f"{source.as_uri()}?immutable=1", uri=True)) as tiles:
        query = "SELECT tile_data FROM tiles WHERE zoom_level = 1 AND tile_column = 0 AND tile_row = 1"
        assert station.maps.tile(added.id, Tile(1, 0, 0)) == tiles.execute(query).fetchone()[0]

    added = imported(station, shared_data / "flight/tiles/stamen_toner_z3.pmtiles")
    assert len(station.maps.tile(added.id, Tile(0, 0, 0))) == 18404
    assert station.maps.tile(added.id, Tile(4, 0, 0)) is station.maps.tile(added.id, Tile(1, 5, 5)) is None
    station.maps.remove(added.id, CONSOLE)
    assert len(list(station.maps.folder.iterdir())) == 1


@pytest.mark.parametrize("bands", [3, 4])
def test_an_orthophoto_in_utm_is_warped_to_its_place(station, tmp_path, bands):
    added = imported(station, write_orthophoto(tmp_path / "site.tif", bands=bands))
    for tile in (tile_at(*FIGURE, 17), tile_at(*FIGURE, 20)):
        assert distance_m(*red_spot(station.maps.tile(added.id, tile), tile), *FIGURE) < 0.5
    assert station.maps.tile(added.id, tile_at(0, 0, 17)) is None


def test_what_is_not_a_map_is_refused_by_name(station, tmp_path):
    for name, start in {
        "a.txt": b"hello",
        "b.mbtiles": b"SQLite format 3\0",
        "c.pmtiles": b"PMTiles\3",
        "d.tif": b"II*\0",
    }.items():
        (tmp_path / name).write_bytes(start + bytes(200))
        with pytest.raises(InputError, match=name):
            imported(station, tmp_path / name)
    with pytest.raises(InputError, match="float32"):
        imported(station, write_orthophoto(tmp_path / "heights.tif", "float32", 1))
