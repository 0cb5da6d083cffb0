"""One photo file to one frame."""

import hashlib
import math
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

from numpy.typing import NDArray

from sweep_core.formats.camera_file import CameraFile
from sweep_core.formats.photos.metadata import read_metadata
from sweep_core.formats.photos.optics import digital_zoom, is_panorama
from sweep_core.formats.photos.tags import Tags
from sweep_core.formats.pictures import pixels
from sweep_core.formats.pictures.photo_file import load, searchable
from sweep_core.formats.times import Stamp
from sweep_core.geo.attitude import rotation
from sweep_core.geo.geodesy import Floats, wrap_deg
from sweep_core.geo.lens import on_its_side, resized, zoomed
from sweep_core.geo.track import Track
from sweep_core.records.camera import Camera, Spectrum
from sweep_core.records.frame import Frame, Image
from sweep_core.records.pose import Pose

NO_POSITION = "the photo records no position"
NO_LENS = "the lens is unknown: give a camera file"
PANORAMA = "a stitched panorama cannot be placed: search the photos that it was made from"
SAME_LENS = 0.2


@dataclass(frozen=True)
class Geometry:
    """All that is known of a photo short of its pixels."""

    size: tuple[int, int]
    stamp: Stamp | None
    thermal: bool
    camera: Camera | None
    pose: Pose | None
    has_angles: bool
    """Whether the photo itself records where the camera pointed."""
    notes: tuple[str, ...] = ()
    no_pose_reason: str = NO_POSITION
    no_lens_reason: str = NO_LENS
    logged: tuple[Track, float] | None = None
    """The track that gave the pose, and the frame's stamp on its clock."""
    sensor_roll_deg: float = 0
    """A log and a mount describe the sensor. A camera that looks down turns its pictures at random."""

    @property
    def unlocated_reason(self) -> str | None:
        return (
            self.no_pose_reason if self.pose is None else self.no_lens_reason if self.camera is None else None
        )

    def posed(self, of_sensor: Pose) -> "Geometry":
        roll_deg = float(wrap_deg(of_sensor.roll_deg + self.sensor_roll_deg))
        turned = of_sensor.model_copy(update={"roll_deg": roll_deg}) if self.sensor_roll_deg else of_sensor
        return replace(self, pose=turned)

    def on_sensor(self, directions: Floats) -> Floats:
        """From (right, down) in the upright image."""
        turned: Floats = directions @ rotation(0, 0, self.sensor_roll_deg)[1:, 1:].T
        return turned

    def frame(self, frame_id: str, image: Image, name: str, spectrum: Spectrum) -> Frame:
        size = image.shape[1], image.shape[0]
        return Frame(
            id=frame_id,
            image=image,
            name=name,
            time=self.stamp.time if self.stamp else None,
            time_trusted=bool(self.stamp and self.stamp.zoned),
            spectrum=spectrum,
            camera=resized(self.camera, *size) if self.camera and size != self.size else self.camera,
            pose=self.pose,
            unlocated_reason=self.unlocated_reason,
            notes=self.notes,
        )


def read_photo(
    path: Path, name: str, camera_file: CameraFile | None = None, flown: Pose | None = None
) -> Frame:
    """`flown` is the autopilot's word for a photo that does not say where it pointed.

    An `InputError` says what is wrong, and leaves naming the file to you.
    """
    data, tags = load(path)
    geometry = geometry_of(tags, path.name, camera_file)
    if flown and not (geometry.pose and geometry.has_angles):
        geometry = geometry.posed(flown)
    return frame_of(data, tags, pixels.decode(data, tags), geometry, name, camera_file)


def geometry_of(tags: Tags, file_name: str, camera_file: CameraFile | None) -> Geometry:
    found = read_metadata(tags, file_name, camera_file.stated_mount if camera_file else None)
    geometry = Geometry(
        tags.size,
        found.stamp,
        found.thermal,
        found.camera,
        found.pose,
        found.has_angles,
        found.notes,
        sensor_roll_deg=tags.sensor_roll_deg,
    )
    if is_panorama(tags):
        return replace(geometry, camera=None, no_lens_reason=PANORAMA)
    if camera_file is None:
        return geometry
    one_of_several = tags.names_its_lens(PurePath(file_name).stem)
    if camera_file.spectrum == "thermal" and not one_of_several:
        geometry = replace(geometry, thermal=True)
    if not camera_file.has_lens:
        return geometry
    stated = (
        on_its_side(camera_file.camera_for(*tags.stored_size))
        if tags.sensor_roll_deg
        else camera_file.camera_for(*tags.size)
    )
    stated = zoomed(stated, digital_zoom(tags))
    if one_of_several and found.camera and not math.isclose(stated.fx, found.camera.fx, rel_tol=SAME_LENS):
        return replace(
            geometry, notes=(*geometry.notes, "the camera file is of another lens: its own is used")
        )
    return replace(geometry, camera=stated)


def frame_of(
    data: bytes,
    tags: Tags,
    image: NDArray[Any],
    geometry: Geometry,
    name: str,
    camera_file: CameraFile | None,
) -> Frame:
    upright, spectrum = searchable(image, tags, geometry.thermal, bool(camera_file and camera_file.black_hot))
    return geometry.frame(hashlib.sha256(data).hexdigest()[:16], upright, name, spectrum)
