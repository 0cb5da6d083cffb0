import json

import pytest
import shapely
from support.cli import refusal, skysweep
from support.plans import Map

from sweep_core.formats.missions.files import read_mission

MAP = Map()
SIZED = ("--person-px", 48)


@pytest.fixture
def area(tmp_path):
    path = tmp_path / "Höhe 2.geojson"
    ring = MAP.lon_lat(shapely.box(0, 0, 600, 300).exterior.coords)
    path.write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    return path


def test_sorties_are_saved_beside_the_whole_and_never_outlive_their_plan(area, tmp_path):
    out = tmp_path / "out" / "search.plan"
    options = ("--out", out, "--obstacle-height", 25, "--home", "46.4995,8.0", *SIZED)
    shown = skysweep("plan", area, *options, "--endurance", 10).stdout
    assert "18.0 ha, 100.0%" in shown
    assert "3.5 cm a pixel" in shown
    assert sorted(path.name for path in out.parent.iterdir()) == [
        "search-sortie-001.plan",
        "search-sortie-002.plan",
        "search.plan",
    ]
    assert "in 1 sortie\n" in skysweep("plan", area, *options).stdout
    assert list(out.parent.iterdir()) == [out]
    home = read_mission(out).mission.home
    assert (home.lat, home.lon) == (46.4995, 8.0)

    assert "--no-fly cannot apply" in refusal("plan", out, "--out", tmp_path / "a.kml", "--no-fly", area)
    skysweep("plan", out, "--out", converted := tmp_path / "search.waypoints")
    before, after = (MAP.track(read_mission(path).mission.items) for path in (out, converted))
    assert after == pytest.approx(before)


def test_it_will_not_guess_the_height_of_obstacles(area, tmp_path):
    assert "--obstacle-height" in refusal("plan", area, "--out", tmp_path / "a.plan", *SIZED)
    assert not (tmp_path / "a.plan").exists()


def test_it_never_overwrites_the_area(area):
    before = area.read_bytes()
    assert "input files" in refusal("plan", area, "--out", area, "--obstacle-height", 20)
    assert area.read_bytes() == before
