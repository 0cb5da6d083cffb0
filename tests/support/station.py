"""A real station in its own process, and a real browser signed in to it."""

import json
import os
import shutil
import ssl
import subprocess
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import httpx
import pytest
from support.cli import SKYSWEEP, skysweep

from sweep_core.link.credentials import read_credentials
from sweep_core.records.delivery import Delivery, Receipt

LAPTOP = {"width": 1366, "height": 768}
PHONE = {"width": 390, "height": 800}
CHROMIUM_FLAGS = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    # As on a computer with no GPU: the map is drawn in software, and the page without an emulated GPU.
    "--disable-gpu",
    "--enable-unsafe-swiftshader",
    # `station.test` is an origin other than localhost. Every other name fails to resolve.
    "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class StationApi:
    """An admin's and an agent's calls to the station at `url`."""

    def __init__(self, link, certificate=None):
        self.url, self._certificate = link.partition("/#")[0], certificate
        self.client = self.new_client(link.partition("#sign-in=")[2])

    def new_client(self, code=None):
        # An empty context trusts nobody, and saves loading the system's certificates.
        trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self._certificate:
            trust.load_verify_locations(self._certificate)
        headers = {"x-skysweep": "1"}
        client = httpx.Client(
            base_url=f"{self.url}/api/v1", headers=headers, verify=trust, timeout=120, trust_env=False
        )
        if code:
            client.post("/session", json={"code": code}).raise_for_status()
        return client

    def call(self, method, path, client=None, **body):
        answer = (client or self.client).request(method, path, json=body or None)
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def code(self, role="admin", name=None):
        return self.call("POST", "/invitations", name=name or role.title(), role=role)["code"]

    def incident_id(self):
        return self.call("GET", "/incidents")[0]["id"]

    def hits(self, incident_id=None):
        page = self.client.get(f"/incidents/{incident_id or self.incident_id()}/hits").raise_for_status()
        hits = page.json()
        while "next" in page.links:
            page = self.client.get(self.url + page.links["next"]["url"]).raise_for_status()
            hits += page.json()
        return hits

    @contextmanager
    def following(self, incident_id, since=0, client=None):
        """The feed's lines, from one answer after another."""

        def lines(since):
            while True:
                asked = {"since": since, "follow_s": 5}
                with (client or self.client).stream(
                    "GET", f"/incidents/{incident_id}/changes", params=asked
                ) as answer:
                    for line in map(json.loads, answer.raise_for_status().iter_lines()):
                        since = line["change"]
                        yield line

        with closing(lines(since)) as following:
            yield following

    def deliver(self, credentials, **parts):
        headers = {"authorization": f"Bearer {credentials.token.get_secret_value()}"}
        answer = self.client.post("/deliveries", content=Delivery(**parts).model_dump_json(), headers=headers)
        assert answer.is_success, answer.text
        return Receipt.model_validate_json(answer.content)


class RunningStation(StationApi):
    def __init__(self, folder, *options):
        self.folder, self.options, self.port, self.process = folder, options, 0, None
        self.first_link = self.start()
        try:
            super().__init__(self.first_link, folder / "tls.pem" if "--tls" in options else None)
        except BaseException:
            self.kill()
            raise

    def start(self):
        """Returns the line that the station printed."""
        command = [*SKYSWEEP, "station", "--data", self.folder, "--port", self.port, *self.options]
        self.process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, encoding="utf-8")
        line = self.process.stdout.readline().strip()
        assert line, "the station did not start"
        self.port = urlsplit(line).port
        return line

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def restart(self):
        self.kill()
        self.start()

    def add_aircraft(self, name):
        config = self.folder.parent / f"{self.folder.name}-{name}.toml"
        skysweep("aircraft", "add", name, "--data", self.folder, "--out", config)
        return config, read_credentials(config)


@contextmanager
def running_station(folder, *options):
    station = RunningStation(folder, *options)
    try:
        yield station
    finally:
        station.kill()
        station.client.close()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    names = os.environ.get("SKYSWEEP_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"
    if not (path := next(filter(None, (name and shutil.which(name) for name in names)), None)):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def signed_in_page(browser, url, code, viewport=LAPTOP, **context_options):
    """Fails at the end on a console error or a request to anywhere else. A stopped station is no error."""
    context = browser.new_context(viewport=viewport, reduced_motion="reduce", **context_options)
    context.set_default_timeout(120_000)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on(
        "console",
        lambda said: said.type == "error" and "net::ERR_" not in said.text and faults.append(said.text),
    )
    own = url, f"blob:{url}", "data:"
    context.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    try:
        page.goto(f"{url}/#sign-in={code}" if code else url)
        yield page
        assert not faults, faults
    finally:
        context.close()


@contextmanager
def browser_page(station, viewport=LAPTOP):
    with chromium() as browser, signed_in_page(browser, station.url, station.code(), viewport) as page:
        yield page
