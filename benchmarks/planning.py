"""Planning time for concave areas with holes, and coverage and clearance over many random ones."""

import argparse
import time

import numpy as np
import shapely
from shapely import affinity
from support.plans import Map, area_with_holes

from sweep_core.geo.terrain import Terrain
from sweep_core.search.planning.planner import plan_search

MAP = Map()


def timed():
    lat, lon = np.mgrid[46.65:46.35:1100j, 7.8:8.2:1000j]
    hills = Terrain.from_grid(1000 + 60 * np.sin(lat * 900) * np.cos(lon * 500), 7.8, 46.35, 8.2, 46.65)
    shape, _ = area_with_holes(np.random.default_rng(1), 1000, 8)
    for km2 in (10, 100):
        scale = (km2 * 1e6 / shape.area) ** 0.5
        request = MAP.request(
            affinity.scale(shape, scale, scale, origin=(0, 0)),
            home=MAP.lat_lon(0, -1100 * scale),
            endurance_min=30 * (km2 / 10) ** 0.5,
        )
        for name, terrain in (("level", None), ("following 30 m terrain", hills)):
            start_s = time.perf_counter()
            plan = plan_search(request, terrain)
            print(f"{km2} km2, {name}: {time.perf_counter() - start_s:.2f} s, {len(plan.sorties)} sorties")


def random_areas(count):
    shares, clearances_m = [], []
    for seed in range(count):
        rng = np.random.default_rng(seed)
        area, holes = area_with_holes(rng, rng.uniform(100, 1500), rng.integers(1, 8))
        plan = plan_search(MAP.request(area))
        shares.append(MAP.seen(plan.sorties, plan.height_m).intersection(area).area / area.area)
        tracks = [shapely.LineString(MAP.track(sortie.mission.items)) for sortie in plan.sorties]
        clearances_m.append(shapely.MultiLineString(tracks).distance(holes))
    print(f"{count} areas: least coverage {min(shares):.2%}, least clearance {np.nanmin(clearances_m):.1f} m")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--areas", type=int, default=300)
    count = parser.parse_args().areas
    timed()
    if count:
        random_areas(count)
