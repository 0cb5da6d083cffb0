"""schemathesis against a station on loopback that holds one of everything. No route takes a host or a URL."""

import base64
import json
import math
import random
import re
import shutil
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from unittest import SkipTest

import hypothesis
import schemathesis
from support.bundles import red_patch_bundle
from support.maps import write_orthophoto
from support.sightings import ORIGIN, RED, footprint_of, keyframe, pictures, sighting, square

from gcs_server.access.roles import CONSOLE
from gcs_server.incidents.zones import NewZone
from gcs_server.missions.plans import PlanSettings
from sweep_core.records.delivery import DELIVERY_PATH, Delivery
from sweep_core.records.sighting import Ray
from sweep_core.records.status import AgentStatus

REAL_CALLS, REAL_VALUES = 0.85, 0.8
"""The share of calls that are given real values, and of such a call's ids and places that are."""
ZOOM = 18
ABSURD_DELIVERIES = 5
"""For each example."""
ABSURD_NUMBERS = (0, -1, 90, -180, 1e-300, 1e12, 1e300, -1e300, 2**70)
ABSURD_TIMES = ("0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00")
ABSURD_TEXTS = ("", "a\0\x1b\ufffe<&")


@dataclass
class Findings:
    statuses: Counter = field(default_factory=Counter)
    server_errors: list = field(default_factory=list)
    answering_s: Counter = field(default_factory=Counter)
    """By route."""
    succeeded: set = field(default_factory=set)
    routes: int = 0

    def note(self, route, answer, *sent):
        self.statuses[answer.status_code] += 1
        if answer.status_code < 300:
            self.succeeded.add(route)
        elif answer.status_code >= 500:
            self.server_errors.append(f"{route}: {answer.text} {sent!r:.2000}")


def real_values(station, incident_id, aircraft):
    """By parameter or field. A made-up id gets no further than "there is no such"."""
    frame, seen = keyframe(), [sighting(0), sighting(1), sighting(200)]
    parts = {"pictures": pictures(seen[0]), "keyframes": [frame], "footprints": [footprint_of(frame)]}
    station.ingest(aircraft.aircraft_id, Delivery(sightings=seen, **parts))
    zone = station.zoning.add(incident_id, NewZone(name="Area", kind="search", outline=square(40)), CONSOLE)
    camera = {"width_px": 1920, "height_px": 1080, "horizontal_fov_deg": 70, "obstacle_height_m": 10}
    first, other = sorted(station.hits.ranked(incident_id), key=lambda hit: -hit.sightings)
    spare = station.fleet.add("Spare", None).aircraft_id
    lat, lon = ORIGIN
    return camera | {
        "incident_id": incident_id,
        "hit_id": first.id,
        "id": first.id,
        "hit_ids": [first.id],
        "other_id": other.id,
        "sighting_id": seen[0].id,
        "sighting_ids": [seen[0].id],
        "frame_id": frame.frame_id,
        "zone_id": zone.id,
        "plan_id": station.plans.make(zone.id, PlanSettings(**camera), CONSOLE).id,
        "number": 1,
        "team_id": station.dispatch.add_team(incident_id, "One", CONSOLE).id,
        "account_id": station.accounts.sign_in(station.accounts.invite("Spare", "viewer").code)[0].id,
        "aircraft_id": spare,
        "aircraft_ids": [spare],
        "model_id": station.models.add(red_patch_bundle(station.scratch / "first").folder, "first").id,
        "map_id": station.maps.add(write_orthophoto(station.scratch / "map"), "Map", CONSOLE).id,
        "upload_id": station.uploads.begin(incident_id, "Card").id,
        "zoom": ZOOM,
        "x": int((lon + 180) / 360 * 2**ZOOM),
        "y": int((1 - math.asinh(math.tan(math.radians(lat))) / math.pi) / 2 * 2**ZOOM),
        "lat": lat,
        "lon": lon,
        "outline": square(30),
        "corners": square(30),
        "time": frame.time.isoformat(),
        "jpeg": base64.urlsafe_b64encode(frame.jpeg).decode(),
    }


def real_files(station, api, real):
    """A name and a body, by the last word of each route that takes a file."""
    outline = [*square(20), square(20)[0]]
    bundle = red_patch_bundle(station.scratch / "bundle").folder
    return {
        "area-files": ("area.geojson", json.dumps({"type": "Polygon", "coordinates": [outline]}).encode()),
        "mission-files": ("a.plan", api.client.get(f"/plans/{real['plan_id']}/sorties/1/plan").content),
        "maps": ("map.tif", write_orthophoto(station.scratch / "map").read_bytes()),
        "archives": ("a.zip", api.client.get(f"/incidents/{real['incident_id']}/archive").content),
        "models": ("a.zip", Path(shutil.make_archive(bundle, "zip", bundle)).read_bytes()),
        "files": ("photo.jpg", base64.urlsafe_b64decode(real["jpeg"])),
    }


def fuzz(station, incident_id, aircraft, api, examples, seed=0):
    """Makes `examples` right calls and as many wrong ones to every route."""
    real, chance = real_values(station, incident_id, aircraft), random.Random(seed)
    files = real_files(station, api, real)
    headers = {"x-skysweep": "1", "authorization": f"Bearer {aircraft.token.get_secret_value()}"}
    operations, cookies = _operations(api), dict(api.client.cookies)
    findings = Findings(routes=len(operations))

    def make_real(part):
        for key, value in list(part.items() if isinstance(part, dict) else enumerate(part)):
            if key in real and chance.random() < REAL_VALUES:
                part[key] = real[key]
            elif isinstance(value, dict | list):
                make_real(value)

    def call(case):
        route, extra = case.operation.label, {}
        if chance.random() < REAL_CALLS:
            make_real([case.path_parameters, case.query, case.body])
        if "follow_s" in (case.query or ()) and chance.random() < 0.98:
            case.query["follow_s"] = 0.01  # The feed would really go on for as long as it is asked to.
        if route.startswith("POST") and (file := files.get(route.rpartition("/")[2])):
            if case.query and chance.random() < REAL_VALUES:
                case.query["name"] = file[0]
            extra["data"] = _damaged(file[1], chance)
        started_s = time.monotonic()
        answer = case.call(
            base_url=api.url, headers=headers, cookies=cookies, timeout=120, proxies={"http": ""}, **extra
        )
        findings.answering_s[route] += time.monotonic() - started_s
        findings.note(route, answer, case.query, case.body)

    absurd = list(absurd_variants(_whole_delivery()))
    for delivery in chance.sample(absurd, min(len(absurd), ABSURD_DELIVERIES * examples)):
        own_ids = re.sub(
            r'"[0-9a-f]{16}"', lambda _: f'"{chance.getrandbits(64):016x}"', json.dumps(delivery)
        )
        answer = api.client.post("/deliveries", content=own_ids, headers=headers)
        findings.note(f"POST {DELIVERY_PATH}", answer, own_ids)

    settings = hypothesis.settings(
        max_examples=examples,
        deadline=None,
        database=None,
        derandomize=False,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    for operation in operations:
        for mode in schemathesis.GenerationMode:
            calls = hypothesis.given(operation.as_strategy(generation_mode=mode))(lambda case: call(case))
            with suppress(hypothesis.errors.Unsatisfiable, SkipTest):  # Some routes have no wrong call.
                hypothesis.seed(chance.random())(settings(calls))()
    return findings


def _operations(api):
    described = api.client.get("/openapi.json").json()
    # The route reads its own body, after the token, so the schema does not describe it.
    delivery = Delivery.model_json_schema(ref_template="#/components/schemas/Sent{model}")
    described["components"]["schemas"] |= {
        f"Sent{name}": part for name, part in delivery.pop("$defs").items()
    }
    body = {"required": True, "content": {"application/json": {"schema": delivery}}}
    described["paths"][DELIVERY_PATH]["post"]["requestBody"] = body
    operations = [result.ok() for result in schemathesis.openapi.from_dict(described).get_all_operations()]
    # Reads must bear what the writes have stored. All need what is then deleted, the sign-in last.
    order = ["post", "put", "patch", "get", "delete"]
    return sorted(operations, key=lambda one: (order.index(one.method.lower()), "/session" in one.path))


def _damaged(content, chance):
    """Near either end, where files keep their structure."""
    damaged = bytearray(content[: chance.choice([len(content)] * 3 + [chance.randrange(len(content))]) + 1])
    for _ in range(chance.choice([0, 1, 1, 5])):
        reach = min(len(damaged), 400)
        damaged[chance.randrange(-reach, reach)] = chance.choice(b"\x00\x0c\x0e\xff-09e")
    return bytes(damaged)


def _whole_delivery():
    frame, seen = keyframe(corners=square(30)), sighting(0, colour=RED)
    look = seen.looks[0].model_copy(update={"ray": Ray(pose=frame.pose, right=0, down=0)})
    return Delivery(
        sightings=[seen.model_copy(update={"looks": (look,)})],
        pictures=pictures(seen)[:1],
        footprints=[footprint_of(frame)],
        keyframes=[frame],
        status=AgentStatus(time=frame.time, model="test", alerts=["Hot"]),
    ).model_dump(mode="json")


def absurd_variants(value, key=None):
    """Copies of some JSON, each with one value absurd. Random calls are seldom this nearly right."""
    if isinstance(value, dict):
        for name, part in value.items():
            yield from (value | {name: variant} for variant in absurd_variants(part, name))
    elif isinstance(value, list):
        for place, part in enumerate(value[:4]):
            yield from ([*value[:place], variant, *value[place + 1 :]] for variant in absurd_variants(part))
        if len(value) > 1:
            yield value[:1] * len(value)
    elif isinstance(value, str):
        yield from ABSURD_TIMES if key == "time" else ABSURD_TEXTS
    elif not isinstance(value, bool):
        yield from ABSURD_NUMBERS
