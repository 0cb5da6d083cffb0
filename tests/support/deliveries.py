"""Things to deliver, and a station in memory that keeps the highest revision of each."""

from datetime import datetime, timezone

import cv2
import numpy as np
from support.sightings import ORIGIN

from sweep_core.geo.geodesy import from_local
from sweep_core.link.credentials import StationCredentials
from sweep_core.records.base import derived_id, random_id
from sweep_core.records.delivery import Keyframe, Receipt
from sweep_core.records.footprint import Footprint
from sweep_core.records.pose import Pose
from sweep_core.records.sighting import Picture
from sweep_core.records.status import AgentStatus

INCIDENT = "1" * 16


def credentials(name="one", **fields):
    keys = {"aircraft_id": derived_id(name), "token": "secret", "link_key": derived_id(name, "key") * 4}
    return StationCredentials(**keys | fields)


def textured_jpeg(seed=0, side_px=96):
    noise = np.random.default_rng(seed).integers(0, 256, (side_px // 4, side_px // 4, 3), np.uint8)
    return cv2.imencode(".jpg", cv2.resize(noise, (side_px, side_px), interpolation=cv2.INTER_CUBIC))[
        1
    ].tobytes()


def picture(sighting, kind="thumbnail", jpeg=None):
    jpeg = jpeg or textured_jpeg(int(sighting.id, 16))
    return Picture(
        sighting_id=sighting.id, kind=kind, revision=sighting.revision, jpeg=jpeg, box=(30, 20, 24, 48)
    )


def keyframe(jpeg=None):
    return Keyframe(frame_id=random_id(), time=datetime.now(timezone.utc), jpeg=jpeg or textured_jpeg())


def footprint(east_m=0, north_m=0, corners_m=((-30, -20), (30, -20), (30, 20), (-30, 20)), **fields):
    lat, lon = map(float, from_local(east_m, north_m, *ORIGIN))
    lats, lons = from_local(*np.transpose(corners_m), lat, lon)
    return Footprint(
        frame_id=random_id(),
        time=datetime.now(timezone.utc),
        pose=Pose(lat=lat, lon=lon, alt_amsl_m=1250, yaw_deg=10, pitch_deg=-90),
        outline=tuple(zip(lons.tolist(), lats.tolist(), strict=True)),
        **{"radius_m": 3, "ground_sample_m": 0.05, **fields},
    )


def status(**fields):
    return AgentStatus(**{"time": datetime.now(timezone.utc), "model": "starter@1a2b3c4d", **fields})


class MemoryStation:
    """`ingest` raises while `broken`. `first_at_s` has the time of each sighting's and picture's arrival."""

    def __init__(self, clock=lambda: 0):
        self.clock, self.incident_id, self.broken, self.keys = clock, INCIDENT, False, {}
        self.deliveries, self.statuses = [], []
        self.sightings, self.pictures, self.footprints, self.keyframes = {}, {}, {}, {}
        self.first_at_s, self.sender_of, self.incident_of = {}, {}, {}

    def enrol(self, credentials):
        self.keys[credentials.aircraft_id] = bytes.fromhex(credentials.link_key.get_secret_value())

    def ingest(self, aircraft_id, delivery):
        if self.broken:
            raise OSError("the station's disk is full")
        self.deliveries.append(delivery)
        for sighting in delivery.sightings:
            self._keep(self.sightings, sighting.id, sighting)
            self.sender_of[sighting.id], self.incident_of[sighting.id] = aircraft_id, delivery.incident_id
        for picture in delivery.pictures:
            self._keep(self.pictures, (picture.sighting_id, picture.kind), picture)
        self.footprints.update((footprint.frame_id, footprint) for footprint in delivery.footprints)
        self.keyframes.update((keyframe.frame_id, keyframe) for keyframe in delivery.keyframes)
        self.statuses += [delivery.status] if delivery.status else []
        revisions = {sighting.id: self.sightings[sighting.id].revision for sighting in delivery.sightings}
        return Receipt(sightings=revisions, incident_id=self.incident_id)

    def _keep(self, kept, key, record):
        self.first_at_s.setdefault(key, self.clock())
        if key not in kept or record.revision >= kept[key].revision:
            kept[key] = record
