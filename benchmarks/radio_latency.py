"""How soon positions and thumbnails cross a poor radio. Time is simulated, so load changes nothing."""

import argparse
import json
import random
import tempfile
from pathlib import Path

import cv2
import numpy as np
from support.deliveries import footprint, status
from support.outside_data import DATA
from support.radio_bench import RadioBench
from support.sightings import RED, sighting

from sweep_core.search.pictures import pictures_of

POOR = {"bytes_per_s": 500, "loss": 0.3, "delay_s": 0.3}
SIGHTING_EVERY_S = 2


def real_thumbnails(folder):
    """The agent's own thumbnails of the labelled people."""
    labels = json.loads((folder / "test.json").read_text(encoding="utf-8"))
    thumbnails = []
    for entry in labels["images"]:
        image = cv2.imread(str(folder / "images" / "test" / Path(entry["file_name"]).name))
        for label in labels["annotations"]:
            if label["image_id"] == entry["id"]:
                thumbnails += pictures_of(image, sighting(), tuple(label["bbox"]), ["thumbnail"])
    return thumbnails


def detect(bench, rng, thumbnail):
    found = sighting(rng.uniform(0, 500), colour=RED, score=rng.uniform(0.2, 0.95), model="starter@1a2b3c4d")
    bench.air.outbox.add([found], [thumbnail.model_copy(update={"sighting_id": found.id})])
    return found


def busy_flight(folder, seed, thumbnails, count):
    """Also sends a revision of each sighting, the status, and two footprints a second at 8 m/s."""
    rng, found_at_s, last = random.Random(seed), {}, None
    with RadioBench(folder, seed, **POOR) as bench:
        bench.wait(10)
        for half_second in range(count * SIGHTING_EVERY_S * 2):
            bench.air.outbox.add(footprints=[footprint(north_m=4 * half_second)])
            if half_second % 2:
                bench.air.outbox.status = status(frames_per_s=9.5, pose=footprint().pose)
            if half_second % (2 * SIGHTING_EVERY_S) == 0:
                last = detect(bench, rng, rng.choice(thumbnails))
                found_at_s[last.id] = bench.now_s
            elif half_second % (2 * SIGHTING_EVERY_S) == 3:
                bench.air.outbox.add([last.model_copy(update={"revision": 2})])
            bench.wait(0.5)
        rate, pictures = bench.air.down.offered_bytes / bench.now_s, len(bench.station.pictures)
        bench.until(lambda: len(bench.station.sightings) == count)
        return [bench.station.first_at_s[id] - at_s for id, at_s in found_at_s.items()], rate, pictures


def quiet_flight(folder, seed, thumbnails):
    rng, delays, sides = random.Random(seed), [], []
    with RadioBench(folder, seed, **POOR) as bench:
        for thumbnail in thumbnails:
            bench.wait(10)
            key, start_s = (detect(bench, rng, thumbnail).id, "thumbnail"), bench.now_s
            while key not in bench.station.pictures:
                bench.air.outbox.status = status(frames_per_s=9.5, pose=footprint().pose)
                bench.wait(0.25)
            delays.append(bench.station.first_at_s[key] - start_s)
            jpeg = np.frombuffer(bench.station.pictures[key].jpeg, np.uint8)
            sides.append(min(cv2.imdecode(jpeg, cv2.IMREAD_COLOR).shape[:2]))
    return delays, sides


def summary(delays, limit_s):
    median, p95 = np.percentile(delays, [50, 95])
    within = np.mean(np.array(delays) <= limit_s + 1e-9)
    return (
        f"{within:.1%} of {len(delays)} within {limit_s} s;"
        f" median {median:.2f} s, 95th percentile {p95:.2f} s, worst {max(delays):.2f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=Path, default=DATA / "people" / "unicamp")
    parser.add_argument("--flights", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=300)
    options = parser.parse_args()
    thumbnails = real_thumbnails(options.people)
    positions, rates, pictures, delays, sides = [], [], 0, [], []
    for n in range(options.flights):
        with tempfile.TemporaryDirectory() as busy, tempfile.TemporaryDirectory() as quiet:
            more, rate, arrived = busy_flight(Path(busy), options.first_seed + n, thumbnails, count=100)
            positions, rates, pictures = positions + more, [*rates, rate], pictures + arrived
            more, more_sides = quiet_flight(
                Path(quiet), options.first_seed + n, thumbnails[n :: options.flights]
            )
            delays, sides = delays + more, sides + more_sides
    print(f"positions, busy link: {summary(positions, 2)}")
    print(f"  offered {max(rates):.0f} B/s at most; {pictures} thumbnails also arrived during those flights")
    print(f"thumbnails, idle link: {summary(delays, 15)}; shorter side {min(sides)} to {max(sides)} px")


if __name__ == "__main__":
    main()
