"""Sightings placed in metres around one point."""

from datetime import datetime, timezone

import cv2
import numpy as np

from sweep_core.geo.geodesy import from_local
from sweep_core.records.base import derived_id, random_id
from sweep_core.records.sighting import Look, Picture, Position, Sighting
from sweep_core.search.appearance import describe

ORIGIN = (46.5, 8.0)
RED, BLUE, GREY = (30, 30, 200), (190, 80, 20), (150, 150, 150)
FIGURE_BOX = (36, 28, 24, 40)


def figure_image(colour, seed=0):
    image = np.random.default_rng(seed).normal((70, 120, 100), 8, (96, 96, 3)).astype(np.uint8)
    image[30:66, 41:55] = colour
    return image


def sighting(east_m=0.0, north_m=0.0, *, frame=None, colour=None, radius_m=5, origin=ORIGIN, **fields):
    """With `east_m=None` it is unlocated. Its box is its own unless `box` is given."""
    position = None
    if east_m is not None:
        lat, lon = from_local(east_m, north_m, *origin)
        position = Position(lat=float(lat), lon=float(lon), radius_m=radius_m)
    fields = {"id": random_id(), "score": 0.6, "model": "test", "time": datetime.now(timezone.utc), **fields}
    box = fields.pop("box", (int(fields["id"][-6:], 16) * 50, 0, 24, 40))
    frame = frame or random_id()
    return Sighting(
        position=position,
        looks=[Look(frame_id=derived_id(frame), frame_name=str(frame), box=box, score=fields["score"])],
        appearance=describe(figure_image(colour), FIGURE_BOX) if colour else b"",
        **fields,
    )


def jpeg(image):
    return cv2.imencode(".jpg", image)[1].tobytes()


def pictures(sighting, colour=RED, revision=1):
    data = jpeg(figure_image(colour))
    return [
        Picture(sighting_id=sighting.id, kind=kind, revision=revision, jpeg=data, box=FIGURE_BOX)
        for kind in ("thumbnail", "crop", "context")
    ]


def revised(earlier, *place, **fields):
    return sighting(*place, id=earlier.id, revision=earlier.revision + 1, **fields)
