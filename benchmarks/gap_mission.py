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
from unittest.mock import patch

from support.detectors import red_blob_detector
from support.spoiled_search import SEED, SIZE_M, hits_on_the_figure, marked_site, spoiled, states_of_the_legs
from support.station import chromium, signed_in_page

from gcs_server.access.roles import CONSOLE
from gcs_server.incidents.zones import NewZone
from skysweep.demo.exercise import Settings, open_base, power_up
from skysweep.simulator.site import ORIGIN_LAT

SETTINGS = Settings(SEED, 0, False, math.inf, by_network=True, by_radio=False, model=None, report=None)
MAP_M_PER_PX = 40_075_016 * math.cos(math.radians(ORIGIN_LAT)) / (512 * 2**18.5)
FORM = {"Picture width": 1280, "Picture height": 720, "A person's length": 41, "Highest obstacle": 15}


def run_aircraft(aircraft, faulty, stop):
    # GPS time is the simulation's, so that a slow machine does not put frames further apart.
    for index, exposure in enumerate(aircraft.exposures(SETTINGS.speed)):
        if stop.is_set():
            return
        if index % 6 and not aircraft.flight.autopilot.navigator.armed:
            continue
        image = spoiled(exposure.image, exposure.viewpoint) if faulty.is_set() else exposure.image
        if image is not None:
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
    press(page, "Layers and key")
    page.get_by_label(
        "The flight's own pictures"
    ).uncheck()  # Drawing them in software would slow the flight.
    press(page, "Close")
    page.wait_for_timeout(3000)
    click_map(page, *site.home_m)
    press(page, "Take off here")
    press(page, "Draw")
    for east, north in ((-1, -1), (1, -1), (1, 1), (-1, 1)):
        click_map(page, east * SIZE_M[0] / 2, north * SIZE_M[1] / 2)
    page.get_by_label("Name of the zone").fill("Sector 1")
    page.keyboard.press("Enter")


def plan(page):
    press(page, "Plan a search")
    for label, value in FORM.items():
        page.get_by_label(label).fill(str(value))
    press(page, "Make the plan")
    page.get_by_text("Plan: Sector 1").wait_for()


def fly(page, aircraft):
    def until(condition):
        deadline_s = time.monotonic() + 600
        while not condition():
            assert time.monotonic() < deadline_s
            page.wait_for_timeout(500)

    def ready():
        """On a busy computer the simulated aircraft answers late, so it does as an operator would."""
        dialog = page.get_by_role("dialog")
        dialog.get_by_text("The way home").wait_for()
        if "Waiting for the aircraft" in (text := dialog.inner_text()):
            return False
        if "Launch" in text:
            return True
        if "failed" in text or "Uploaded" in text:
            print(text, file=sys.stderr, flush=True)
        dialog.get_by_role("button", name=re.compile("^(Check again|Upload)$")).last.click()
        return False

    press(page, "Fly")
    until(ready)
    press(page, "Launch")
    press(page.get_by_role("dialog", name="Launch"), "Launch")
    navigator = aircraft.flight.autopilot.navigator
    until(lambda: navigator.armed)
    until(lambda: not navigator.armed and not aircraft.backlog())
    page.get_by_text("Off", exact=True).wait_for()
    page.wait_for_timeout(3000)  # For the feed, which the page itself calls lost after 5 s.
    page.get_by_text("every frame counted").wait_for()


def shown_shares(page):
    text = page.locator("body").inner_text()
    return {name: int(share) for name, share in re.findall(r"(Searched|Poorly seen|Unseen)\s+(\d+)%", text)}


def search(page, base, site, aircraft, faulty):
    station, incident_id = base.station, base.incident_id
    draw(page, site)
    plan(page)
    fly(page, aircraft)
    shares, legs = shown_shares(page), states_of_the_legs(station, incident_id)
    found = hits_on_the_figure(station, incident_id)
    print(f"After the first flight: {shares}; the legs are {legs}; {found} hits", flush=True)
    assert legs == ["searched", "unseen", "poor"]
    assert min(shares.values()) > 10
    assert not found

    faulty.clear()
    press(page, "Fly the gaps")
    page.get_by_text("Plan: Gaps in Sector 1").wait_for()
    fly(page, aircraft)
    shares, found = shown_shares(page), hits_on_the_figure(station, incident_id)
    print(f"After the gap mission: {shares}; {found} hit")
    assert shares["Unseen"] + shares["Poorly seen"] <= 2
    assert found == 1


def main():
    site, faulty, stop = marked_site(), threading.Event(), threading.Event()
    faulty.set()
    with (
        patch("edge_agent.updates.keeper.Detector", lambda *_: red_blob_detector(person_px=41)),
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
                search(page, base, site, aircraft, faulty)
        finally:
            stop.set()
            thread.join()


if __name__ == "__main__":
    main()
