"""One photo file to one frame."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from sweep_core.formats.camera_file import CameraFile
from sweep_core.formats.photos.metadata import read_metadata
from sweep_core.formats.photos.tags import Tags
from sweep_core.formats.pictures import pixels
from sweep_core.formats.pictures.photo_file import load, searchable
from sweep_core.formats.times import Stamp
from sweep_core.geo.lens import resized
from sweep_core.geo.track import Track
from sweep_core.records.camera import Camera, Spectrum
from sweep_core.records.frame import Frame, Image
from sweep_core.records.pose import Pose

NO_LENS = "the lens is unknown: give a camera file"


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
    no_pose_reason: str = "the photo records no position"
    logged: tuple[Track, float] | None = None
    """The track that gave the pose, and the frame's stamp on its clock."""

    @property
    def unlocated_reason(self) -> str | None:
        return self.no_pose_reason if self.pose is None else NO_LENS if self.camera is None else None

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
    path: Path, name: str, camera_file: CameraFile | None = None, track: Track | None = None
) -> Frame:
    """`track` is on the Unix clock. An `InputError` says what is wrong, and leaves naming the file to you."""
    data, tags = load(path)
    geometry = geometry_of(tags, path.name, camera_file)
    if track and geometry.stamp and not (geometry.pose and geometry.has_angles):
        pose = track.pose_at(geometry.stamp.unix_s, camera_file.mount if camera_file else None)
        geometry = (
            replace(geometry, no_pose_reason=pose) if isinstance(pose, str) else replace(geometry, pose=pose)
        )
    return frame_of(data, tags, pixels.decode(data, tags), geometry, name, camera_file)


def geometry_of(tags: Tags, file_name: str, camera_file: CameraFile | None) -> Geometry:
    found = read_metadata(tags, file_name, camera_file.stated_mount if camera_file else None)
    camera = camera_file.camera_for(*tags.size) if camera_file and camera_file.has_lens else found.camera
    is_thermal = found.thermal or bool(camera_file and camera_file.spectrum == "thermal")
    return Geometry(tags.size, found.stamp, is_thermal, camera, found.pose, found.has_angles, found.notes)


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
