import cv2
import numpy as np
import pytest
from numpy.random import default_rng
from support.cli import refusal, skysweep

from skysweep.simulator.camera import SiteCamera, Viewpoint
from skysweep.simulator.flight import SimulatedFlight
from skysweep.simulator.scenery.figures import POSTURES, bury, draw_figure
from skysweep.simulator.site import generate_site
from sweep_core.geo.geodesy import distance_m
from sweep_core.geo.locate import locate, rays_through

SMALL = (80, 28)


@pytest.fixture(scope="module")
def site():
    return generate_site(5, area_size_m=SMALL, waving=True)


def test_a_site_has_its_figures_and_decoys_inside_the_area(site):
    *still, waver = site.figures
    assert (len(still), sum(figure.buried for figure in still), len(site.decoys)) == (20, 7, 40)
    assert waver.posture == "waving"
    assert len({figure.posture for figure in still}) >= 6
    places = np.array([(thing.east_m, thing.north_m) for thing in site.figures + site.decoys])
    assert (np.abs(places) < np.divide(SMALL, 2)).all()
    assert np.sort(np.hypot(*(places[:, None] - places).T))[:, 1].min() > 2.5


def test_the_seed_decides_all_and_people_change_only_their_own_ground():
    first, again, empty = (generate_site(8, figures=n, decoys=0, area_size_m=(16, 16)) for n in (1, 1, 0))
    assert np.array_equal(first.picture, again.picture)
    changed = np.argwhere((first.picture != empty.picture).any(-1))[:, ::-1]
    (figure,) = first.figures
    assert np.median(changed, axis=0) == pytest.approx(
        first.pixels_on(first.picture, figure.east_m, figure.north_m), abs=12
    )
    assert 100 < len(changed) < 3000


@pytest.mark.parametrize("seed", range(10))
def test_burying_hides_about_half(seed):
    rng = default_rng(seed)
    sprite = draw_figure(rng, list(POSTURES.values())[seed])
    whole = len(sprite.visible_points_m())
    bury(rng, sprite)
    assert 0.42 <= len(sprite.visible_points_m()) / whole <= 0.55


def test_only_the_waver_moves_and_appears_where_it_is_projected(site):
    waver, camera = site.figures[-1], SiteCamera(site, 640, 480, 50)
    viewpoint = Viewpoint(waver.east_m - 12, waver.north_m - 6, 30, yaw_deg=40, pitch_deg=-72, roll_deg=5)
    change = cv2.absdiff(camera.render(viewpoint, 0.3), camera.render(viewpoint, 0.9))
    moving = np.argwhere(cv2.blur(change.max(-1), (3, 3)) > 14)[:, ::-1]
    assert len(moving) > 20
    assert np.abs(moving - camera.project(viewpoint, (waver.east_m, waver.north_m))).max() < 35


def test_a_flight_shows_every_figure_and_its_poses_are_wrong_by_metres(site):
    flight, errors_m = SimulatedFlight(site), {}
    for frame, viewpoint in flight.frames(frames_per_s=1):
        pixels = flight.camera.project(
            viewpoint, [(figure.east_m, figure.north_m) for figure in site.figures]
        )
        for index in np.flatnonzero(((pixels > 0) & (pixels < (1280, 720))).all(1)):
            (place,) = locate(rays_through(frame.camera, frame.pose, [pixels[index] - 0.5]), None)
            errors_m[index] = distance_m(place.lat, place.lon, *site.figures[index].lat_lon)
    assert len(errors_m) == len(site.figures)
    assert 0.5 < np.median(list(errors_m.values())) < 6


def test_labelled_frames_are_in_yolo_layout_and_overwrite_nothing(tmp_path):
    skysweep("simulate", "frames", "--out", tmp_path, "--count", 3, "--size", 256)
    images = sorted((tmp_path / "images" / "train").iterdir())
    assert [cv2.imread(str(path)).shape for path in images] == [(256, 256, 3)] * 3
    for path in images:
        rows = np.loadtxt(tmp_path / "labels" / "train" / f"{path.stem}.txt", ndmin=2)
        assert set(rows[:, 0]) == {0}
        assert 10 < (rows[:, 3:] * 256).max() < 64
    assert "not empty" in refusal("simulate", "frames", "--out", tmp_path)
