import numpy as np
import pytest
from pyproj import Transformer
from rasterio.transform import from_origin
from support.flights import write_terrain

from sweep_core.errors import InputError
from sweep_core.geo.datums import geoid_m
from sweep_core.geo.terrain import Terrain, find_terrain

AROUND_47_8 = from_origin(7.99, 47.01, 0.001, 0.001)


def level(height, kind=np.float32):
    return np.full((20, 20), height, kind)


@pytest.mark.parametrize(
    ("crs", "unit_m"), [("EPSG:32632", 1), ("EPSG:3857", 1), ("EPSG:2056", 1), ("EPSG:2232", 0.3048006)]
)
def test_any_projection_gives_the_height_at_a_place(tmp_path, crs, unit_m):
    lat, lon = (47, 8) if unit_m == 1 else (39, -105.5)
    x, y = Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform(lon, lat)
    rows, columns = np.mgrid[:40, :40]
    heights = (500 + 3 * columns + 7 * rows).astype(np.float32)
    path = write_terrain(tmp_path / "höhe.tif", heights, from_origin(x - 105, y + 255, 10, 10), crs)
    assert Terrain.open(path).heights(lat, lon) == pytest.approx((500 + 30 + 175) * unit_m, abs=0.01)


def test_an_srtm_tile_with_a_void(tmp_path):
    cells = np.tile(np.arange(1201, dtype=">i2"), (1201, 1))
    cells[590:610, 890:910] = -32768
    cells.tofile(tmp_path / "S34W071.hgt")
    heights = Terrain.open(tmp_path / "S34W071.hgt").heights(-33.5, [-70.5, -70.25, -69])
    np.testing.assert_allclose(heights, [600, np.nan, np.nan], atol=0.01)


def test_in_a_folder_the_finest_model_wins_and_a_coarser_fills_its_voids(tmp_path):
    fine = level(110)
    fine[:, 10:] = -9999  # and not declared as such
    write_terrain(tmp_path / "fine.TIF", fine, AROUND_47_8)
    write_terrain(tmp_path / "coarse.tif", level(100, np.int16), from_origin(7.9, 47.1, 0.01, 0.01))
    assert Terrain.open(tmp_path).heights(47, [7.995, 8.005, 8.05]).tolist() == pytest.approx([110, 100, 100])


def test_ellipsoid_heights_are_brought_to_sea_level(tmp_path):
    path = write_terrain(tmp_path / "a.tif", level(500), AROUND_47_8, "EPSG:4979")
    assert Terrain.open(path).heights(47, 8) == pytest.approx(500 - geoid_m(47, 8))


def test_a_model_far_larger_than_a_window_is_read_in_pieces(tmp_path):
    heights = np.tile(np.arange(6000, dtype=np.int16), (4, 1))
    terrain = Terrain.open(write_terrain(tmp_path / "a.tif", heights, from_origin(0, 1, 0.001, 0.001)))
    columns = np.random.default_rng(0).uniform(0, 5999, 300)
    assert terrain.heights(0.998, (columns + 0.5) / 1000) == pytest.approx(columns, abs=0.01)


def test_places_far_apart_are_each_read_once(tmp_path):
    heights = np.tile(np.arange(6000, dtype=np.int16), (4, 1))
    path = write_terrain(tmp_path / "a.tif", heights, from_origin(0, 1, 0.001, 0.001))
    terrain, lons = Terrain.open(path), [0.1005, 3.0005, 5.9005]
    terrain.heights(0.998, lons)
    path.unlink()
    assert terrain.heights(0.998, lons) == pytest.approx([100, 3000, 5900], abs=0.01)


def test_wrong_terrain_is_named(tmp_path):
    (tmp_path / "text.tif").write_text("hello")
    (tmp_path / "empty").mkdir()
    write_terrain(tmp_path / "nowhere.tif", level(1), AROUND_47_8, crs=None)
    write_terrain(tmp_path / "map.tif", level(1, np.uint8), AROUND_47_8)
    causes = {
        "text.tif": "give a GeoTIFF",
        "empty": "holds no",
        "nowhere.tif": "where on Earth",
        "map.tif": "a picture",
    }
    for name, cause in (causes | {"missing.tif": "no such terrain"}).items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            Terrain.open(tmp_path / name)


def test_a_model_cut_short_is_named(tmp_path):
    path = write_terrain(tmp_path / "a.tif", np.ones((300, 300), np.float32), AROUND_47_8)
    path.write_bytes(path.read_bytes()[:100_000])
    with pytest.raises(InputError, match="damaged or cut short"):
        Terrain.open(path).heights(47, 8)


def test_with_nothing_prepared_there_is_no_terrain(tmp_path, monkeypatch):
    monkeypatch.setenv("SKYSWEEP_HOME", str(tmp_path))
    assert find_terrain() is None


@pytest.mark.parametrize("cell_m", [0.5, 30, 2000])
def test_many_points_at_once_get_the_heights_that_each_gets_alone(tmp_path, cell_m):
    rng = np.random.default_rng(0)
    cells = rng.normal(500, 5, (200, 200)).astype(np.float32)
    cells[rng.random(cells.shape) < 0.2] = np.nan
    path = write_terrain(tmp_path / "a.tif", cells, from_origin(3e5, 7e6, cell_m, cell_m), "EPSG:32632")
    east, south = rng.uniform(-5, 205, (2, 2000)) * cell_m
    lat, lon = Transformer.from_crs("EPSG:32632", "EPSG:4326").transform(3e5 + east, 7e6 - south)
    terrain = Terrain.open(path)
    few_at_a_time = [terrain.heights(*part) for part in np.hsplit(np.array([lat, lon]), 20)]
    np.testing.assert_allclose(terrain.heights(lat, lon), np.ravel(few_at_a_time), atol=0.1)
