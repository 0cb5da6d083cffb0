"""Peak memory and time of `skysweep scan` for a card of photos, and for one ten times as large."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
from support.cli import SKYSWEEP
from support.outside_data import DATA
from support.photos import write_dji_photo

TERRAIN = DATA / "composite" / "terrain"


def measure(count, model):
    grounds = [cv2.imread(str(path))[:240, :320] for path in sorted(TERRAIN.glob("*.jpg"))]
    with tempfile.TemporaryDirectory() as scratch:
        card, out = Path(scratch, "card"), Path(scratch, "out")
        card.mkdir()
        for number in range(count):
            image = np.roll(grounds[number % len(grounds)], number // len(grounds), axis=1)
            place = {"lat": 47 + 1e-4 * (number // 50), "lon": 8 + 1e-4 * (number % 50)}
            write_dji_photo(card / f"{number:05}.jpg", image, height_above_takeoff_m=7, **place)
        options = ["--out", out, "--min-score", "0.05", *(["--model", model] if model else [])]
        _, status, usage = os.wait4(subprocess.Popen([*SKYSWEEP, "scan", card, *options]).pid, 0)
        assert status == 0
        hits = json.loads((out / "summary.json").read_bytes())["hits"]
    print(f"| {count} | {hits} | {usage.ru_maxrss / 1024:.0f} | {usage.ru_utime + usage.ru_stime:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=200)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    print("| photos | hits | peak memory, MiB | CPU seconds |\n|---|---|---|---|")
    for photos in (arguments.photos, 10 * arguments.photos):
        measure(photos, arguments.model)
