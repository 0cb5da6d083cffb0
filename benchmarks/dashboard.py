"""The station and the dashboard with 10,000 hits, in headless Chromium on the same computer."""

import argparse
import json
import random
import statistics
import tempfile
import time
from pathlib import Path

from support.sightings import pictures, sighting
from support.station import LAPTOP, chromium, running_station

from gcs_server.station import Station
from sweep_core.records.delivery import Delivery

HITS = 10_000
TRIES = 20
PAUSES_MS = (300, 1200)
"""Between one verdict or sighting and the next, drawn evenly, so that some come while the map is drawn."""

# Each figure ends in the animation frame after the one that drew the result.
WATCH = """
window.shown = async (test) => {
  while (!test()) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  return performance.timeOrigin + performance.now();
};
window.picture = () => {
  const image = document.querySelector(".pictures .crop img");
  return image?.complete && image.naturalWidth ? image.src : null;
};
window.usable = shown(() => picture() && document.querySelector("[data-hit]"));
addEventListener("keydown", (event) => {
  const before = picture();
  window.next = shown(() => picture() && picture() !== before).then(
    (time) => time - performance.timeOrigin - event.timeStamp);
}, true);
"""


def fill(folder):
    """Hits 30 m apart over 9 square kilometres."""
    chance = random.Random(0)
    with Station(folder) as station:
        aircraft_id = station.fleet.local_credentials("http://127.0.0.1:1").aircraft_id
        stored = sum(len(station.hits.ranked(incident.id)) for incident in station.incidents.all())
        for start in range(stored, HITS, 500):
            seen = [
                sighting(n % 100 * 30, n // 100 * 30, score=chance.uniform(0.1, 0.9))
                for n in range(start, start + 500)
            ]
            crop = pictures(seen[0])[1]
            crops = [crop.model_copy(update={"sighting_id": one.id}) for one in seen]
            station.ingest(aircraft_id, Delivery(sightings=seen, pictures=crops))


def ingest_ms(folder):
    """One sighting with its pictures, stored durably."""
    with Station(folder) as station:
        aircraft_id = station.fleet.local_credentials("http://127.0.0.1:1").aircraft_id
        times = []
        for _ in range(60):
            seen = sighting(random.uniform(0, 3000), random.uniform(0, 3000), score=0.05)
            delivery, started = Delivery(sightings=[seen], pictures=pictures(seen)), time.perf_counter()
            station.ingest(aircraft_id, delivery)
            times.append(1000 * (time.perf_counter() - started))
    return round(statistics.median(times), 1)


def spread(times_ms):
    return {"median": round(statistics.median(times_ms)), "worst": round(max(times_ms))}


def in_browser(folder):
    with Station(folder) as station:
        access = station.fleet.local_credentials("http://127.0.0.1:1")
        for account in station.accounts.current():
            station.accounts.revoke(account.id, account)
    chance, figures = random.Random(0), {}
    with running_station(folder) as station, chromium() as browser:
        page = browser.new_page(viewport=LAPTOP)
        page.add_init_script(WATCH)
        page.goto(f"{station.url}/#sign-in={station.code()}")
        figures["usable_ms"] = round(page.evaluate("usable.then(time => time - performance.timeOrigin)"))
        page.wait_for_timeout(4000)  # The map is drawn meanwhile.

        verdicts, arrivals = [], []
        for _ in range(TRIES):
            page.keyboard.press("n")
            verdicts.append(page.evaluate("next"))
            page.wait_for_timeout(chance.uniform(*PAUSES_MS))
        for number in range(TRIES):
            seen = sighting(
                random.uniform(0, 3000), -100 - 50 * number, score=0.05, frame=str(random.random())
            )
            page.evaluate(
                """() => {
                        const text = () => document.querySelector(".new-hits")?.textContent, before = text();
                        window.arrived = shown(() => text() !== before);
                    }"""
            )
            sent_ms = 1000 * time.time()
            station.deliver(access, sightings=[seen], pictures=pictures(seen))
            arrivals.append(page.evaluate("arrived") - sent_ms)
            page.wait_for_timeout(chance.uniform(*PAUSES_MS) / 2)
    return figures | {
        "verdict_to_next_picture_ms": spread(verdicts),
        "sending_to_banner_ms": spread(arrivals),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="Keep the filled station here, and use it again.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.data or Path(scratch) / "full"
        fill(folder)
        ingest = {"empty": ingest_ms(Path(scratch) / "empty"), "full": ingest_ms(folder)}
        print(json.dumps({"ingest_ms": ingest, **in_browser(folder)}, indent=2))


if __name__ == "__main__":
    main()
