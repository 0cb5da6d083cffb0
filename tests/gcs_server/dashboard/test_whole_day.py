"""One incident from first hit to handover, in Chromium, on an origin other than localhost.

Set SKYSWEEP_SCREENSHOTS to a folder to keep a picture of each page that is checked.
"""

import os
import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.bundles import red_patch_bundle
from support.maps import write_orthophoto
from support.sightings import BLUE, GREY, ORIGIN, RED, footprint_of, keyframe, pictures, sighting, square
from support.station import LAPTOP, PHONE, StationApi, chromium, signed_in_page

import gcs_server
from gcs_server.access.roles import CONSOLE
from gcs_server.storage.tables import now
from gcs_server.web.server import StationServer
from skysweep.simulator.autopilot import Autopilot
from skysweep.simulator.udp import UdpAutopilot
from sweep_core.link.codec import STATION
from sweep_core.link.model_orders import OWN_MODEL, HeldModel, ModelReport, OrderProgress
from sweep_core.link.transport import MavlinkLink
from sweep_core.records.status import AgentStatus

AXE = Path(gcs_server.__file__).parent / "dashboard/node_modules/axe-core/axe.min.js"
MARKUP = '<img src=x onerror=alert(1)>"=1'
TOO_BUSY_ONCE = """
const send = fetch;
let busy = 1;
window.fetch = async (asked, options) =>
  asked.url?.endsWith("/progress") && busy-- > 0 ? new Response("{}", {status: 429}) : send(asked, options);
"""
findings = []
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def browser():
    if not AXE.exists():
        pytest.skip("the dashboard has not been built")
    with chromium() as browser:
        yield browser


@pytest.fixture(autouse=True)
def no_findings():
    """Gathered, so that one run lists those of every page."""
    findings.clear()
    yield
    assert not findings, "\n".join(map(str, findings))


def accessible(page, name):
    if folder := os.environ.get("SKYSWEEP_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{page.viewport_size['width']}-{name}.png")
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text("utf-8"))
    found = page.evaluate("axe.run({resultTypes: ['violations']}).then(result => result.violations)")
    serious = [
        (one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")
    ]
    if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
        serious.append("wider than the screen")
    if serious:
        findings.append((name, serious))


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def visit(page, name):
    if not button(page.locator("nav"), name).count():
        button(page, "More").click()
    button(page, name).click()


def fill(page, label, text):
    page.get_by_label(label).fill(text)
    page.get_by_label(label).press("Enter")


@pytest.mark.timeout(1200)
@pytest.mark.parametrize(
    ("viewport", "theme", "tls"), [(LAPTOP, "dark", False), (PHONE, "light", True)], ids=["laptop", "phone"]
)
def test_a_whole_day(browser, station, incident_id, deliver, tmp_path, request, viewport, theme, tls):
    options = {"color_scheme": theme, "ignore_https_errors": True}
    with ExitStack() as running:
        server = running.enter_context(StationServer(station, tls=tls))
        url = server.url.replace("127.0.0.1", "station.test")
        page = running.enter_context(
            signed_in_page(browser, url, station.accounts.invite(MARKUP, "admin").code, viewport, **options)
        )
        expect(page.get_by_text("No hits yet")).to_be_visible()
        assert "sign-in" not in page.url

        frame = keyframe()
        seen = [
            sighting(5, 8, colour=RED, score=0.9),
            sighting(-20, 0, colour=BLUE, score=0.7),
            sighting(None, score=0.5, unlocated_reason="no GPS"),
        ]
        seen += [sighting(25, -15 * n, colour=GREY, score=0.2 / n, kind="movement") for n in (1, 2)]
        status = AgentStatus(
            time=now(), model="m", sightings_aboard=3, haze=0.5, pose=frame.pose, alerts=["Camera stalled"]
        )
        hits = deliver(
            *seen,
            pictures=[p for one in seen for p in pictures(one)],
            keyframes=[frame],
            footprints=[footprint_of(frame, haze=0.5)],
            status=status,
        )

        review(page, station, hits)
        dispatch(page, browser, server, station, hits[0], options)
        look_through_frames(page, station, incident_id, deliver)
        if viewport == LAPTOP:
            fly(page, station)
            request.getfixturevalue("default_model")
            bring_files(page, frame.jpeg, write_orthophoto(tmp_path / "site.tif"))
        hand_over(page)

        page.context.set_offline(True)
        expect(page.get_by_text("Out of touch with the station")).to_be_visible()
        deliver(sighting(0, -200, score=0.99))
        page.context.set_offline(False)
        expect(page.get_by_role("button", name=re.compile("New hit: .*99%"))).to_be_visible()
        expect(page.get_by_text("Out of touch with the station")).to_be_hidden()


def judge(page, key):
    page.locator(".hit-panel .crop img").evaluate("image => image.decode()")
    page.keyboard.press(key)


def review(page, station, hits):
    page.get_by_role("button", name="5 new hits, best Amber 1, 90%").click()
    panel = page.get_by_label("The open hit")
    expect(panel.get_by_text("32T MS")).to_be_visible()
    accessible(page, "hit")
    panel.get_by_alt_text("Surroundings of Amber 1").click()
    button(page, "Zoom the picture in").click()
    page.keyboard.press("n")  # No verdict is given on a hit that a dialog hides.
    page.keyboard.press("Escape")
    assert all(hit.waiting for hit in station.hits.ranked(station.incidents.all()[0].id))

    button(panel, "Person").click()
    expect(panel.locator("h2")).to_have_text("Birch 2")
    judge(page, "n")
    expect(panel.get_by_text("No position: no GPS")).to_be_visible()
    page.keyboard.press("z")
    expect(panel.locator("h2")).to_have_text("Birch 2")
    judge(page, "r")

    # Another reviewer, who had not seen that verdict, disagrees.
    expect(panel.locator("h2")).to_have_text("Cedar 3")
    station.reviews.judge({hits[1].id: 0}, "person", CONSOLE)
    page.get_by_role("button", name="New hit: Birch 2").click()
    expect(panel.get_by_text("Reviewers disagree")).to_be_visible()
    page.keyboard.press("u")

    visit(page, "Grid")
    for name in ("Dolphin 4", "Eagle 5"):
        page.locator(".grid [data-hit]", has_text=name).click()
    accessible(page, "grid")
    with page.expect_response(lambda answer: "not_person" in (answer.request.post_data or "")):
        button(page, "Dismiss 2 hits").click()
    verdicts = [station.hits.detail(hit.id, CONSOLE).hit.verdict for hit in hits]
    assert verdicts == ["person", "unsure", None, "not_person", "not_person"]


def dispatch(page, browser, server, station, hit, options):
    visit(page, "Teams")
    fill(page, "Name of a new team", MARKUP)
    page.locator(".sheet").get_by_role("button", name="Amber 1").click()
    page.get_by_role("combobox", name="Team").select_option(label=MARKUP)
    expect(button(page, "Assigned")).to_have_attribute("aria-pressed", "true")
    accessible(page, "assigned")
    visit(page, "Teams")
    button(page, "Join by phone").click()
    code = page.locator("dialog .copy-line code").inner_text().partition("=")[2]
    accessible(page, "qr")
    button(page, "Close").click()

    here = {
        "geolocation": {"latitude": ORIGIN[0] - 0.001, "longitude": ORIGIN[1]},
        "permissions": ["geolocation"],
    }
    with signed_in_page(browser, server.url, code, PHONE, **here, **options) as phone:
        expect(phone.get_by_text("120 m N")).to_be_visible()
        expect(phone.locator("h2")).to_have_text(["Amber 1"])
        expect(phone.get_by_text("32T MS")).to_be_visible()
        # Only a browser that had to accept the station's certificate is told to save a copy.
        expect(phone.locator("main")).to_have_attribute(
            "data-kept", "false" if server.certificate else "true"
        )
        phone.context.set_offline(True)
        button(phone, "Reached").click()
        button(phone, "Rescued").click()
        fill(phone, "Add a note", MARKUP)
        expect(phone.get_by_text("2 reports not sent yet")).to_be_visible()
        expect(phone.get_by_text(re.compile(r"As of \d+ s ago"))).to_be_visible()
        accessible(phone, "team")
        with phone.expect_download() as download:
            button(phone, "Save a copy").click()
        saved = Path(download.value.path()).read_text("utf-8")
        assert ("32T MS" in saved, saved.count("data:image/jpeg"), "<img src=x" in saved) == (True, 2, False)
        assert station.hits.detail(hit.id, CONSOLE).hit.outcome is None
        phone.context.set_offline(False)
        expect(phone.get_by_text(f"noted on Amber 1: {MARKUP}")).to_be_visible()
        expect(page.locator(".sheet").get_by_text("On the map as of")).to_be_visible()
    expect(page.locator(".sheet").get_by_text("Rescued")).to_be_visible()


def look_through_frames(page, station, incident_id, deliver):
    visit(page, "Map" if page.viewport_size == PHONE else "Hits")
    expect(page.locator('[data-kind^="aircraft"]')).to_contain_text("Hawk")
    expect(page.get_by_text("3 still aboard · Camera stalled")).to_be_visible()
    canvas = page.locator(".map canvas")
    button(page, "Draw a zone").click()
    for x, y in ((30, 400), (110, 400), (70, 330)):
        canvas.click(position={"x": x, "y": y})
    fill(page, "Name of the zone", MARKUP)
    expect(page.get_by_text("Haze 50%")).to_be_visible()
    accessible(page, "map")

    visit(page, "Plan")
    expect(page.get_by_text(re.compile(r"Unseen \d+%"))).to_be_visible()
    button(page, "Plan a search").click()
    page.get_by_label("A person's length").fill("40")
    accessible(page, "plan-form")
    fill(page, "Highest obstacle", "15")
    expect(page.get_by_text(f"Plan: {MARKUP}")).to_be_visible()
    accessible(page, "plan")
    dim = {"outline": tuple(square(60)), "radius_m": 1, "ground_sample_m": 0.03, "quality": 0.3}
    deliver(footprints=[footprint_of(keyframe()).model_copy(update=dim)])
    expect(page.get_by_text(re.compile("Poorly seen [1-9]"))).to_be_visible()
    expect(page.get_by_text("every frame counted")).to_be_visible()
    button(page, "Fly the gaps").click()
    expect(page.get_by_text(f"Plan: Gaps in {MARKUP}")).to_be_visible()

    visit(page, "Frames")
    button(page, "Mark a missed person").click()
    page.get_by_alt_text("Frame 1").evaluate("image => image.decode()")
    accessible(page, "frames")
    page.locator(".lens").click()
    expect(page.get_by_text("Falcon 6 is marked as a person")).to_be_visible()
    marked = station.hits.ranked(incident_id)[0]
    assert (marked.lat, marked.lon) == pytest.approx(ORIGIN, abs=1e-5)


def fly(page, station):
    autopilot = Autopilot(*ORIGIN, 500)
    with UdpAutopilot(autopilot) as air, MavlinkLink(f"udpout:127.0.0.1:{air.radio_port}", STATION) as link:
        station.flights.attach(link)
        visit(page, "Plan")
        button(page, "Fly").click()
        page.get_by_label("Agent on board").select_option("")
        expect(page.get_by_label("Pre-flight list")).to_contain_text("clear of no-fly zones")
        button(page, "Upload").click()
        expect(button(page, "Launch")).to_be_visible()
        accessible(page, "preflight")
        button(page, "Launch").click()
        assert not autopilot.navigator.armed
        button(page.get_by_role("dialog", name="Launch"), "Launch").click()
        expect(page.get_by_text("Armed", exact=True)).to_be_visible()
        button(page, "Pause").click()
        button(page.get_by_role("dialog"), "Pause").click()
        expect(page.get_by_text("Brake", exact=True)).to_be_visible()
        accessible(page, "flying")


def bring_files(page, photo, orthophoto):
    page.evaluate(
        """photo => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(photo)], "good.jpg"));
            dataTransfer.items.add(new File([], "empty.jpg"));
            document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
        }""",
        list(photo),
    )
    expect(page.get_by_text(re.compile("Done: .* in 1 frame|Failed"))).to_contain_text("Done")
    expect(page.get_by_label("Files not searched")).to_contain_text("empty.jpg")
    accessible(page, "upload")

    visit(page, "Settings")
    page.locator("input[type=file]").set_input_files(orthophoto)
    expect(page.get_by_text("Imported site.tif")).to_be_visible()
    with page.expect_response(lambda answer: "/maps/" in answer.url and answer.status == 200):
        visit(page, "Hits")


def hand_over(page):
    pages = {
        "Aircraft": "Camera stalled",
        "Log": f"added the team {MARKUP}",
        "Card": "Drop an SD card",
        "Settings": "team, since",
        "Incident": "Export hits",
    }
    for name, sign in pages.items():
        visit(page, name)
        expect(page.locator(".sheet").get_by_text(sign)).to_be_visible()
        accessible(page, name.lower())
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert "Rescued" in Path(download.value.path()).read_text("utf-8")
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Handover report").click()
    expect(opened.value.get_by_text("still aboard, as last reported: 3")).to_be_visible()
    accessible(opened.value, "report")
    opened.value.close()
    assert not page.locator("img[src=x]").count()


def test_a_teams_page_reloads_with_the_station_gone(browser, station, incident_id, deliver):
    seen = sighting(0)
    (hit,) = deliver(seen, pictures=pictures(seen))
    team = station.dispatch.add_team(incident_id, "Alpha", CONSOLE)
    station.dispatch.assign(hit.id, team.id, CONSOLE)
    with ExitStack() as serving:
        server = serving.enter_context(StationServer(station))
        api = StationApi(server.sign_in_link())
        serving.callback(api.client.close)
        code = api.call("POST", f"/teams/{team.id}/invitations")["code"]
        with signed_in_page(browser, server.url, code, PHONE) as phone:
            phone.locator("[data-kept=true]").wait_for()
            serving.close()
            button(phone, "Reached").click()
            phone.add_init_script(TOO_BUSY_ONCE)
            phone.reload()
            expect(phone.get_by_text("Out of touch with the station")).to_be_visible()
            expect(phone.get_by_text("32T MS")).to_be_visible()
            expect(phone.get_by_text("1 report not sent yet")).to_be_visible()
            phone.get_by_alt_text("Surroundings of Amber 1").evaluate("image => image.decode()")
            station.dispatch.report(hit.id, "reached", "rescued", CONSOLE)  # By radio.
            with StationServer(station, port=server.port):
                expect(phone.get_by_text("reported on Amber 1: Reached (arrived late")).to_be_visible()
                expect(button(phone, "Rescued")).to_have_attribute("aria-pressed", "true")


def test_nobody_is_dismissed_before_their_picture_has_come(browser, api, deliver):
    seen = sighting(0)
    deliver(seen, pictures=pictures(seen))
    with signed_in_page(browser, api.url, api.code(), PHONE) as page:
        expect(page.get_by_text("Amber 1")).to_be_visible()
        page.route("**/pictures/crop*", lambda _: None)
        page.get_by_text("Amber 1").click()
        button(page, "Not a person").click()
        expect(page.get_by_text("The picture of Amber 1 is still on its way")).to_be_visible()
        assert deliver()[0].waiting


def test_another_sites_page_cannot_act_as_a_signed_in_user(browser, station, api, deliver):
    seen = sighting(0)
    (hit,) = deliver(seen, pictures=pictures(seen))
    url = api.url.replace("127.0.0.1", "station.test")
    # Another port of the same host is the hard case: the browser sends it the cookie.
    with StationServer(station) as elsewhere, browser.new_context(bypass_csp=True) as context:
        page = context.new_page()
        page.goto(f"{url}/api/v1/session")
        sign_in = """code => fetch("", {
            method: "POST",
            body: JSON.stringify({code}),
            headers: {"x-skysweep": 1, "content-type": "application/json"},
        })"""
        page.evaluate(sign_in, api.code())
        attempts = """async ([api, id]) => {
            const body = JSON.stringify({verdict: "rescuer", hits: [{id}]});
            const request = {method: "POST", credentials: "include", body};
            const headers = {"content-type": "application/json", "x-skysweep": "1"};
            const tries = [
                fetch(`${api}/verdicts`, {...request, mode: "no-cors"}).then(it => it.ok || Promise.reject()),
                fetch(`${api}/verdicts`, {...request, headers}),
                fetch(`${api}/hits/${id}`, {credentials: "include"}),
                Object.assign(new Image(), {src: `${api}/hits/${id}/pictures/crop`}).decode(),
            ];
            return (await Promise.allSettled(tries)).map(one => one.status === "fulfilled");
        }"""
        page.goto(f"http://station.test:{elsewhere.port}/api/v1/session")
        assert page.evaluate(attempts, [f"{url}/api/v1", hit.id]) == [False] * 4
        assert deliver()[0].verdict is None
        page.goto(f"{url}/api/v1/session")
        assert page.evaluate(attempts, [f"{url}/api/v1", hit.id]) == [False, True, True, True]


def test_an_engineer_uploads_deploys_follows_and_rolls_back(browser, station, incident_id, api, tmp_path):
    bundle = red_patch_bundle(tmp_path / "quarry", accuracy={"val AP50": 0.71}, licence=MARKUP)
    (bundle.folder / "README.md").write_text(MARKUP, "utf-8")
    hawk, kite = (station.fleet.add(name, None).aircraft_id for name in ("Hawk", "Kite"))
    own = HeldModel(id=None, label="starter@e16c9699")

    def reports(aircraft_id, running=own, previous=None, **progress):
        order = station.deployments.exchange(aircraft_id, ModelReport(running=own)).order
        progress = OrderProgress(order_id=order.id, **progress)
        station.deployments.exchange(
            aircraft_id, ModelReport(running=running, previous=previous, progress=progress)
        )

    with signed_in_page(browser, api.url, api.code("engineer"), color_scheme="light") as page:
        visit(page, "Models")
        expect(page.get_by_text("No model has been uploaded")).to_be_visible()
        page.locator(".sheet input[type=file]").set_input_files(
            shutil.make_archive(bundle.folder, "zip", bundle.folder)
        )
        button(page, "Read its notes").click()
        expect(page.get_by_role("dialog")).to_contain_text(MARKUP)
        button(page, "Close").click()
        button(page, "Deploy").click()
        page.get_by_role("dialog").get_by_label("Aircraft").select_option("all")
        accessible(page, "models-deploy")
        button(page.get_by_role("dialog"), "Deploy").click()
        expect(page.get_by_text("the aircraft has not yet called in")).to_have_count(2)

        reports(hawk, step="downloading", share=0.4)
        expect(page.get_by_text("Downloading 40%")).to_be_visible()
        new = HeldModel(id=station.models.all()[0].id, label=bundle.label)
        reports(hawk, new, OWN_MODEL, step="running", detail="it finds 3 of its 3 canary people on tensorrt")
        reports(kite, step="refused", detail="it is too slow: 0.21 frames/s at 1920x1080 on onnxruntime")
        expect(page.get_by_text("Refused: it is too slow")).to_be_visible()
        accessible(page, "models-light")
        button(page, "Dark theme").click()
        page.set_viewport_size(PHONE)
        accessible(page, "models-dark")

        button(page, "Roll back Hawk").click()
        page.get_by_label("Even while armed").check()
        button(page.get_by_role("dialog"), "Roll back").click()
        expect(page.get_by_text(re.compile("ordered its own model at .*, even while armed"))).to_be_visible()
