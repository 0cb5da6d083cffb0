"""A person whom the detector missed, marked by a reviewer in a keyframe."""

from pydantic import ValidationError

from gcs_server.access.roles import User
from gcs_server.hits.listing import HitRow
from gcs_server.hits.review import add_verdict
from gcs_server.hits.summary import new_hit, summarise
from gcs_server.imagery.keyframes import Keyframes
from gcs_server.imagery.projection import plane_of
from gcs_server.incidents.log import record_on_hit
from gcs_server.ingest.deliveries import SentPicture, fill_sighting, store_pictures
from gcs_server.ingest.placement import index_looks
from gcs_server.storage import tables
from sweep_core.errors import InputError
from sweep_core.geo.locate import locate, rays_through
from sweep_core.geo.terrain import prepared_at
from sweep_core.records.base import random_id
from sweep_core.records.camera import Camera
from sweep_core.records.pose import Pose
from sweep_core.records.sighting import Look, Position, Ray, Sighting
from sweep_core.search.appearance import describe
from sweep_core.search.pictures import pictures_of

BOXES_ACROSS_A_FRAME = 36


def mark_person(
    keyframes: Keyframes, incident_id: str, frame_id: str, x: float, y: float, by: User
) -> HitRow:
    """Makes a confirmed hit of its own at that pixel."""
    with keyframes.database.read() as reading:
        frame = reading.find(tables.Keyframe, frame_id, incident_id)
    if not (0 <= x <= frame.width and 0 <= y <= frame.height):
        raise InputError("that point is outside the frame")
    if (image := keyframes.image(frame_id)) is None:
        raise InputError("that frame is damaged or erased")
    side = frame.width / BOXES_ACROSS_A_FRAME
    box = x - side / 2, y - side / 2, side, side
    try:
        ray, place = _located(frame, x / frame.width, y / frame.height)
    except ValidationError:  # The mark is still of a person.
        ray, place = None, "the frame's camera or position is absurd"
    sighting = Sighting(
        id=random_id(),
        time=frame.time,
        score=1,
        model=f"Marked by {by.name}",
        position=None if isinstance(place, str) else place,
        unlocated_reason=place if isinstance(place, str) else None,
        looks=(Look(frame_id=frame_id, frame_name=frame.name, box=box, score=1, ray=ray),),
        appearance=describe(image, box),
    )
    with keyframes.database.write() as session:
        hit = new_hit(session, incident_id)
        session.flush()
        row = tables.Sighting(
            id=sighting.id, incident_id=incident_id, aircraft_id=frame.aircraft_id, hit_id=hit.id, pinned=True
        )
        fill_sighting(row, sighting)
        session.add(row)
        index_looks(session, incident_id, [sighting])
        store_pictures(
            session,
            [SentPicture(one, frame.aircraft_id, incident_id) for one in pictures_of(image, sighting, box)],
        )
        summarise(session, incident_id, [hit])
        record_on_hit(session, hit, by, "mark", f"found {hit.name} in a frame")
        add_verdict(session, hit, "person", by, 0)
        return HitRow.model_validate(hit)


def _located(frame: tables.Keyframe, across: float, down: float) -> tuple[Ray | None, Position | str]:
    if not frame.camera or not frame.pose:
        return None, "the frame has no camera position"
    camera = Camera.model_validate_json(frame.camera)
    pixel = across * camera.width - 0.5, down * camera.height - 0.5
    pose = Pose.model_validate_json(frame.pose)
    (ray,) = rays_through(camera, pose, [pixel])
    terrain = prepared_at(pose.lat, pose.lon)
    (place,) = locate([ray], terrain)
    if not terrain and frame.corners and not isinstance(place, str):
        # The corners were placed with the agent's terrain. The radius stays level ground's wider one.
        lat, lon = plane_of(frame).to_ground(pixel)
        place = Position(lat=lat, lon=lon, radius_m=place.radius_m)
    return ray, place
