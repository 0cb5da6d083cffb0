"""The flight of `skysweep demo --report`, over ten sites used neither in development nor in training.

A report holds only places, and among many false hits one lies near almost any figure by chance. So each
hit is judged by what its boxes really held, from where the simulator's camera truly was.
"""

import argparse
import json
import math
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from sqlalchemy import select

from gcs_server.storage import tables
from skysweep.demo.exercise import Settings, fly_once, open_base, power_up
from skysweep.simulator.site import generate_site
from sweep_core.geo.geodesy import distance_m
from sweep_core.records.sighting import Sighting

SEEDS = range(7001, 7011)
STRONG_SCORE = 0.6
ON_IT_PX = 20
"""A box is on a figure or a decoy if their middles are this close, which is 0.8 m."""


def fly(seed, model):
    """The site's figures, and the station's hits in its own order, each with the things that it shows."""
    settings = Settings(seed, 0, False, math.inf, by_network=True, by_radio=False, model=model, report=None)
    site, viewpoints = generate_site(seed), {}
    with open_base(settings) as base, power_up(site, base, settings) as aircraft:
        show = aircraft.show
        aircraft.show = lambda exposure: (
            viewpoints.update({exposure.id: exposure.viewpoint}) or show(exposure)
        )
        aircraft.take_off()
        fly_once(aircraft, settings)
        hits = base.station.hits.ranked(base.incident_id)
        with base.station.database.read() as session:
            stored = session.execute(select(tables.Sighting.hit_id, tables.Sighting.record)).all()
    places = [figure.outline_m.mean(axis=0) for figure in site.figures]
    places += [(decoy.east_m, decoy.north_m) for decoy in site.decoys]

    def held_by(look):
        x, y, width, height = look.box
        pixels = aircraft.flight.camera.project(viewpoints[look.frame_id], places)
        off_px = np.hypot(*(pixels - (x + width / 2, y + height / 2)).T)
        return int(off_px.argmin()) if off_px.min() <= ON_IT_PX else None

    shown = defaultdict(set)
    for hit_id, record in stored:
        ((thing, _),) = Counter(map(held_by, Sighting.model_validate_json(record).looks)).most_common(1)
        shown[hit_id] |= {thing} - {None}
    count = len(site.figures)
    return {
        "figures": [{"place": figure.lat_lon, "buried": figure.buried} for figure in site.figures],
        "hits": [
            hit.model_dump(include={"lat", "lon", "radius_m", "score", "kind"})
            | {
                "figures": sorted(n for n in shown[hit.id] if n < count),
                "decoy": any(n >= count for n in shown[hit.id]),
            }
            for hit in hits
        ],
    }


def judge(flight):
    """Counts, and the radius and error of each found figure's first hit."""
    figures, hits = flight["figures"], flight["hits"]
    counts, places = Counter(figures=len(figures)), []
    false_before = np.cumsum([not hit["figures"] for hit in hits])
    for index, figure in enumerate(figures):
        rows = [row for row, hit in enumerate(hits) if index in hit["figures"]]
        counts["half buried"] += figure["buried"]
        if rows:
            hit = hits[rows[0]]
            places.append((hit["radius_m"], float(distance_m(hit["lat"], hit["lon"], *figure["place"]))))
            counts["found"] += 1
            counts["half buried and found"] += figure["buried"]
            counts["found as one hit of its own"] += len(rows) == 1 and len(hit["figures"]) == 1
            counts["inside their radius"] += places[-1][1] <= places[-1][0]
            counts["ranked before the fifth false hit"] += int(false_before[rows[0]] <= len(figures) / 5)
    counts["false hits"] = sum(not hit["figures"] for hit in hits)
    strong = [hit for hit in hits if hit["score"] >= STRONG_SCORE]
    counts["found with a strong score"] = len({index for hit in strong for index in hit["figures"]})
    counts["false hits with a strong score"] = sum(not hit["figures"] for hit in strong)
    counts["false hits on decoys"] = sum(hit["decoy"] and not hit["figures"] for hit in hits)
    return counts, places


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    parser.add_argument("--model")
    parser.add_argument("--keep", type=Path, help="keep each flight here, and reuse those already there")
    options = parser.parse_args()
    total, places = Counter(), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        for seed in options.seeds:
            if not (path := folder / f"{seed}.json").exists():
                path.write_text(json.dumps(fly(seed, options.model)))
            counts, found = judge(json.loads(path.read_bytes()))
            print(f"Site {seed}: {counts['found']} found, {counts['false hits']} false hits", flush=True)
            total.update(counts)
            places += found
    for name, count in total.items():
        print(f"{name}: {count}")
    print("median radius {:.1f} m, median error {:.1f} m".format(*np.median(places, axis=0)))


if __name__ == "__main__":
    main()
