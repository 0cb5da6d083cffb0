"""A whole disaster on one computer: 50 aircraft, 30 feed clients, a browser, the station and its database.

The time of a sighting runs from when it was due to be made. On PostgreSQL, a worker is killed after 40% of
the run and the database after 70%.
"""

import argparse
import asyncio
import json
import os
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
from rasterio.transform import Affine
from support.crowd import Crowd, enrol, other_workers, place_of, stored_with_thumbnails
from support.flights import write_terrain
from support.postgres import own_server
from support.sightings import ORIGIN
from support.station import LAPTOP, chromium, running_station

from gcs_server.access.roles import CONSOLE
from gcs_server.incidents.zones import NewZone
from gcs_server.station import Station
from gcs_server.web.worker import tune_interpreter
from sweep_core.geo.terrain import prepared_folder

RECOVERY_S = 10

# A hit counts as on screen in the animation frame after the one that followed its answer's use by the page.
WATCH = """
window.shown = [];
const note = (answer) => answer?.hits?.length && "complete" in answer && setTimeout(() =>
  requestAnimationFrame(() => requestAnimationFrame(() => {
    shown.push([Date.now() / 1000, answer.hits.map((hit) => [hit.lat, hit.lon, hit.sightings, ""])]);
  })));
const parse = JSON.parse;
JSON.parse = (...given) => { const answer = parse(...given); note(answer); return answer; };
"""


def spread(delays, faults_s):
    """Of all sightings, and of those made more than `RECOVERY_S` after a fault or a second before it."""
    made_s, delay_s = np.array(delays).T
    calm = np.ones(len(made_s), bool)
    for fault_s in faults_s:
        calm &= (made_s < fault_s - 1) | (made_s > fault_s + RECOVERY_S)
    tenths = np.array_split(delay_s[np.argsort(made_s)], 10)
    return {"p99_ms_by_tenth": str([round(1000 * np.percentile(some, 99)) for some in tenths])} | {
        name: {
            "within_500_ms": round(float((some <= 0.5).mean()), 4),
            **{f"p{share}_ms": round(1000 * np.percentile(some, share)) for share in (50, 99, 100)},
        }
        for name, some in (("all", delay_s), ("away_from_faults", delay_s[calm]))
        if len(some)
    }


def break_things(station, server, seconds, faults_s):
    started_s = time.time()
    for share, fault in (
        (0.4, lambda: other_workers(station)[0].kill()),
        (0.7, lambda: (server.crash(), server.start())),
    ):
        time.sleep(max(0, started_s + share * seconds - time.time()))
        faults_s.append(time.time())
        fault()


def cpu_s(process):
    family = [process, *process.children(recursive=True)]
    return sum(sum(one.cpu_times()[:4]) for one in family)


def prepare_terrain():
    """Rolling ground under the whole fleet, on which the station then places every sighting again."""
    prepared_folder().mkdir(parents=True)
    waves = np.sin(np.arange(1200, dtype=np.float32) / 6)
    grid = Affine(1 / 3600, 0, ORIGIN[1] - 0.05, 0, -1 / 3600, ORIGIN[0] + 0.2)
    write_terrain(prepared_folder() / "site.tif", 1200 + 8 * np.outer(waves, waves), grid)


def draw_zones(records, incident_id, aircraft):
    """A search area around the whole flight, whose coverage the page follows, and a staging zone."""
    for kind, (south, west), (north, east) in (
        ("search", place_of(0, 0), place_of(aircraft, 600)),
        ("staging", place_of(0, 0), place_of(1, 60)),
    ):
        outline = [(west, south), (east, south), (east, north), (west, north)]
        records.zoning.add(incident_id, NewZone(name=kind, kind=kind, outline=outline), CONSOLE)


def measure(options, running):
    folder = Path(running.enter_context(tempfile.TemporaryDirectory())) / "station"
    os.environ["SKYSWEEP_HOME"] = str(folder.with_name("home"))
    if options.terrain:
        prepare_terrain()
    server = None if options.sqlite else running.enter_context(own_server(durable=True))
    url = server and server.url
    with Station(folder, url) as records:
        incident_id = records.incidents.open("Earthquake")
        if options.zones:
            draw_zones(records, incident_id, options.aircraft)
        tokens, cookies = enrol(records, options.aircraft, options.clients)
    flags = ("--db", url, "--workers", options.workers) if url else ()
    station = running.enter_context(running_station(folder, *flags))
    page = None
    if options.browser:
        page = running.enter_context(chromium()).new_page(viewport=LAPTOP)
        page.add_init_script(WATCH)
        page.goto(f"{station.url}/#sign-in={station.code()}")
        page.get_by_text("No hits yet").wait_for(timeout=120_000)
    time.sleep(3)  # The other workers start meanwhile.

    tune_interpreter()
    crowd, faults_s, followed = Crowd(station.port, incident_id, options.seconds), [], []
    threads = [threading.Thread(target=lambda: followed.extend(asyncio.run(crowd.run(tokens, cookies))))]
    if server and options.faults:
        threads.append(
            threading.Thread(target=break_things, args=(station, server, options.seconds, faults_s))
        )
    spenders = {"station": lambda: cpu_s(psutil.Process(station.process.pid)), "load": time.process_time}
    spenders["these_with_database_and_browser"] = lambda: cpu_s(psutil.Process())
    spenders["computer"] = lambda: sum(psutil.cpu_times()[:3])
    before_s, started_s = {name: spent() for name, spent in spenders.items()}, time.time()
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    took_s = time.time() - started_s
    cores = {name: round((spent() - before_s[name]) / took_s, 2) for name, spent in spenders.items()}

    with Station(folder, url) as records:
        lost = crowd.acknowledged - stored_with_thumbnails(records)
    delays = [crowd.delays(shown) for shown in followed]
    figures = {
        "seconds": round(took_s),
        "made": crowd.made,
        "acknowledged": len(crowd.acknowledged),
        "lost": len(lost),
        "failed_calls": crowd.failed_calls,
        "cores_used": cores,
        "never_at_a_feed_client": sum(crowd.made - len(one) for one in delays),
        "feed_clients": spread([delay for one in delays for delay in one], faults_s),
    }
    if page:
        page.wait_for_timeout(3000)
        on_screen = crowd.delays(json.loads(page.evaluate("JSON.stringify(shown)")))
        figures |= {"never_on_screen": crowd.made - len(on_screen), "browser": spread(on_screen, faults_s)}
        if options.screenshot:
            running.callback(page.screenshot, path=options.screenshot)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, usual in (("seconds", 600), ("aircraft", 50), ("clients", 30), ("workers", 2)):
        parser.add_argument(f"--{name}", type=int, default=usual)
    for name in ("browser", "faults", "terrain", "zones"):
        parser.add_argument(f"--{name}", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--sqlite", action="store_true", help="One worker, and no faults.")
    parser.add_argument("--screenshot", type=Path)
    with ExitStack() as running:
        print(json.dumps(measure(parser.parse_args(), running), indent=1), flush=True)


if __name__ == "__main__":
    main()
