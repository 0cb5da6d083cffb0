"""`skysweep demo --report` over ten sites that were used neither in development nor in training.

Hits are paired with figures one to one, nearest first, within MATCH_M. Every hit left over is false.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from sweep_core.geo.geodesy import distance_m
from tests.support.cli import skysweep

SEEDS = range(7001, 7011)
MATCH_M = 10


def fly(seed, folder, model):
    report = folder / f"{seed}.json"
    if not report.exists():
        skysweep("demo", "--seed", seed, "--report", report, *(("--model", model) if model else ()))
    return json.loads(report.read_bytes())


def pair(figures, hits):
    """Each found figure's hit and error, and the number of spare hits that claim a found figure's place."""
    errors_m = distance_m(*figures.T[:, :, None], *hits.T[:2, None])
    pairs = {}
    for figure, hit in zip(*np.unravel_index(np.argsort(errors_m, axis=None), errors_m.shape), strict=True):
        if errors_m[figure, hit] <= MATCH_M and figure not in pairs and hit not in pairs.values():
            pairs[figure] = hit
    spare = sorted(set(range(len(hits))) - set(pairs.values()))
    seconds = (errors_m[list(pairs)][:, spare] <= hits[spare, 2]).any(axis=0).sum()
    return {figure: (hit, errors_m[figure, hit]) for figure, hit in pairs.items()}, int(seconds)


def score(report):
    figures = np.array([(figure["lat"], figure["lon"]) for figure in report["placed"]])
    hits = np.array([(hit["lat"], hit["lon"], hit["radius_m"]) for hit in report["hits"]], float).reshape(
        -1, 3
    )
    pairs, seconds = pair(figures, hits)
    return {
        "figures": len(figures),
        "found": len(pairs),
        "buried": len(figures[::3]),
        "buried found": sum(figure % 3 == 0 for figure in pairs),
        "inside": sum(error_m <= hits[hit, 2] for hit, error_m in pairs.values()),
        "false": len(hits) - len(pairs),
        "beside a figure": seconds,
    }, [(hits[hit, 2], error_m) for hit, error_m in pairs.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    parser.add_argument("--model")
    parser.add_argument("--reports", type=Path, help="keep reports here, and reuse those already there")
    options = parser.parse_args()
    rows, places = [], []
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.reports or Path(scratch)
        folder.mkdir(exist_ok=True)
        for seed in options.seeds:
            row, found = score(fly(seed, folder, options.model))
            print(seed, ", ".join(f"{name} {count}" for name, count in row.items()), flush=True)
            rows.append(row)
            places += found
    total = {name: sum(row[name] for row in rows) for name in rows[0]}
    radius_m, error_m = np.median(places, axis=0)
    print(f"Found: {total['found']} of {total['figures']}")
    print(f"Half buried and found: {total['buried found']} of {total['buried']}")
    print(f"Inside their radius: {total['inside']} of {total['found']}")
    print(f"Median radius {radius_m:.1f} m, median error {error_m:.1f} m")
    print(f"False hits: {total['false']}, or {5 * total['false'] / total['figures']:.2f} for five figures")
    print(f"False hits with a found figure in their radius, which may be doubles: {total['beside a figure']}")


if __name__ == "__main__":
    main()
