"""A person on a slope, seen by an aircraft that had no terrain model."""

import numpy as np
import pytest
from rasterio.transform import Affine
from support import flights
from support.flights import Shot, miss_m
from support.sightings import sighting

from gcs_server.access.roles import CONSOLE
from gcs_server.incidents.log import entries
from sweep_core.geo.lens import camera_from_fov
from sweep_core.geo.locate import locate, rays_through
from sweep_core.geo.terrain import prepared_folder
from sweep_core.records.pose import Pose

FROM_SOUTH, FROM_WEST = Shot(0, -50, 80, mount=(0, -50, 0)), Shot(-50, 0, 80, mount=(90, -50, 0))

HEIGHTS = {"alt_amsl_m": 480, "height_above_takeoff_m": 80}


def seen(shot):
    """At 0, 0 and 20 m above take-off."""
    lat, lon = flights.place(shot.east_m, shot.north_m)
    pose = Pose(lat=lat, lon=lon, **HEIGHTS, yaw_deg=shot.mount[0], pitch_deg=-50)
    [ray] = rays_through(camera_from_fov(*flights.SIZE, flights.FOV_DEG), pose, shot.pixel(0, 0, 20))
    plain = sighting()
    look = plain.looks[0].model_copy(update={"ray": ray})
    return plain.model_copy(update={"looks": (look,), "position": locate([ray])[0]})


@pytest.fixture
def prepare(tmp_path, monkeypatch, station):
    monkeypatch.setenv("SKYSWEEP_HOME", str(tmp_path / "home"))

    def prepare():
        prepared_folder().mkdir(parents=True)
        heights, grid = np.full((60, 60), 420, np.float32), Affine(3e-4, 0, 7.99, 0, -3e-4, 47.01)
        flights.write_terrain(prepared_folder() / "a.tif", heights, grid)
        station.terrain.check()

    return prepare


def test_photos_from_two_sides_are_triangulated(deliver):
    [alone] = deliver(seen(FROM_SOUTH))
    [together] = deliver(seen(FROM_WEST))
    assert miss_m(alone, 0, 0) > 15
    assert miss_m(together, 0, 0) < 2 < together.radius_m < 10


def test_late_terrain_moves_the_hit_and_logs_it_for_its_team(station, incident_id, deliver, prepare):
    [hit] = deliver(seen(FROM_SOUTH))
    station.dispatch.assign(hit.id, station.dispatch.add_team(incident_id, "Red", CONSOLE).id, CONSOLE)
    prepare()
    [moved] = station.hits.ranked(incident_id)
    assert (moved.id, miss_m(moved, 0, 0) < 0.1) == (hit.id, True)
    with station.database.read() as session:
        assert entries(session)[0].text == f"moved {hit.name} by 17 m, as its position became better known"


def test_new_sightings_are_placed_on_the_stations_terrain(deliver, prepare):
    prepare()
    [hit] = deliver(seen(FROM_SOUTH))
    assert miss_m(hit, 0, 0) < 0.1
