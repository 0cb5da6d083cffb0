"""An operator's whole search in a browser, against the simulator, with a stalled camera and fog.

It draws an area, plans and launches. The camera stalls for the middle leg and fog covers the last. The gap
mission must then close both gaps and find the figure that lay in one. The figure is a red mark and the
detector finds red, so this checks planning, flying and coverage, and says nothing of a model.
"""

import math
import re
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import shapely

from fog_pipeline.synthesis import scatter
from gcs_server.access.roles import CONSOLE
from gcs_server.incidents.zones import NewZone
from skysweep.demo.exercise import Settings, open_base, power_up
from skysweep.simulator.site import ORIGIN_LAT, generate_site, lat_lon
from sweep_core.geo.geodesy import distance_m

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.detectors import RED, red_blob_detector
from support.station import chromium, signed_in_page

SETTINGS = Settings(4, 0, False, math.inf, by_network=True, by_radio=False, model=None, report=None)
SIZE_M, FIGURE_M = (90, 84), (20, 5)
MAP_M_PER_PX = 40_075_016 * math.cos(math.radians(ORIGIN_LAT)) / (512 * 2**18.5)
FORM = {"Picture width": 1280, "Picture height": 720, "A person's length": 41, "Highest obstacle": 15}


def marked_site():
    site = generate_site(SETTINGS.seed, figures=0, decoys=0, fog=False, area_size_m=SIZE_M)
    site.picture[..., 1] = np.maximum(site.picture[..., 1], 70)
    centre = site.pixels_on(site.picture, *FIGURE_M).round().astype(int).tolist()
    cv2.ellipse(site.picture, centre, (20, 9), 0, 0, 360, RED, -1)
    return site


def run_aircraft(aircraft, faulty, stop):
    for exposure in aircraft.exposures(SETTINGS.speed, gps_time_is_now=True):
        north_m = exposure.viewpoint.north_m
        if stop.is_set():
            return
        if not faulty.is_set() or north_m < -15:
            aircraft.show(exposure)
        elif north_m > 15:
            # Restored contrast would bring pure red back through any fog, so the mark is dulled first.
            image = scatter(np.maximum(exposure.image, np.uint8((0, 130, 0))), 0.25)
            aircraft.show(replace(exposure, image=image))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def click_map(page, east_m, north_m):
    box = page.locator(".map canvas").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.click(x + east_m / MAP_M_PER_PX, y - north_m / MAP_M_PER_PX)
    page.wait_for_timeout(600)


def draw(page, site):
    press(page, "Plan")
    page.wait_for_timeout(3000)
    click_map(page, *site.home_m)
    press(page, "Take off here")
    press(page, "Draw")
    for east, north in ((-1, -1), (1, -1), (1, 1), (-1, 1)):
        click_map(page, east * SIZE_M[0] / 2, north * SIZE_M[1] / 2)
    page.get_by_label("Name of the zone").fill("Sector 1")
    page.keyboard.press("Enter")


def fly(page, navigator, button):
    press(page, button)
    for label, value in FORM.items():
        page.get_by_label(label).fill(str(value))
    press(page, "Make the plan")
    page.get_by_role("dialog").wait_for(state="detached")
    for step in ("Fly", "Upload", "Launch"):
        press(page, step)
    press(page.get_by_role("dialog", name="Launch"), "Launch")
    deadline_s = time.monotonic() + 400
    for armed in (True, False):
        while navigator.armed != armed:
            assert time.monotonic() < deadline_s
            page.wait_for_timeout(200)
    page.wait_for_timeout(8000)


def states(base, *places_m):
    features = base.station.coverages.report(base.incident_id).features
    layers = {
        feature["properties"]["state"]: shapely.geometry.shape(feature["geometry"]) for feature in features
    }
    points = [shapely.Point(lat_lon(*place)[::-1]) for place in places_m]
    return [state for point in points for state, layer in layers.items() if layer.contains(point)]


def shown_shares(page):
    text = page.locator("body").inner_text()
    return {name: int(share) for name, share in re.findall(r"(Searched|Poorly seen|Unseen)\s+(\d+)%", text)}


def search(page, base, site, navigator, faulty):
    def hits_on_the_figure():
        hits = base.station.hits.ranked(base.incident_id)
        return sum(distance_m(hit.lat, hit.lon, *lat_lon(*FIGURE_M)) <= hit.radius_m for hit in hits)

    draw(page, site)
    fly(page, navigator, "Plan a search")
    shares, legs = shown_shares(page), states(base, (15, -28), (15, 0), (15, 30))
    print(f"After the first flight: {shares}; the legs are {legs}; {hits_on_the_figure()} hits", flush=True)
    assert legs == ["searched", "unseen", "poor"]
    assert min(shares.values()) > 10
    assert not hits_on_the_figure()

    faulty.clear()
    fly(page, navigator, "Fly the gaps")
    shares = shown_shares(page)
    print(f"After the gap mission: {shares}; {hits_on_the_figure()} hit")
    assert shares.get("Unseen", 0) + shares.get("Poorly seen", 0) <= 2
    assert hits_on_the_figure() == 1


def main():
    site, faulty, stop = marked_site(), threading.Event(), threading.Event()
    faulty.set()
    with (
        patch("edge_agent.live.agent.Detector", lambda *_: red_blob_detector(person_px=41)),
        open_base(SETTINGS) as base,
        power_up(site, base, SETTINGS) as aircraft,
        chromium() as browser,
    ):
        # The map opens centred on what there is, at a known zoom.
        outline = [(lon, lat) for lat, lon in site.area_corners]
        base.station.zoning.add(
            base.incident_id, NewZone(name="Base", kind="staging", outline=outline), CONSOLE
        )
        thread = threading.Thread(target=run_aircraft, args=(aircraft, faulty, stop))
        thread.start()
        try:
            code = base.server.sign_in_link().partition("#sign-in=")[2]
            with signed_in_page(browser, base.server.url, code, {"width": 1440, "height": 900}) as page:
                search(page, base, site, aircraft.flight.autopilot.navigator, faulty)
        finally:
            stop.set()
            thread.join()


if __name__ == "__main__":
    main()
