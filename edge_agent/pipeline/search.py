"""Searches one frame: its boxes, their places on the ground, their pictures and its footprint."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import TYPE_CHECKING

from edge_agent.pipeline.fog import FogView, see_through_fog
from edge_agent.pipeline.frame_quality import blur_quality, exposure_quality
from edge_agent.pipeline.scale import scaled_regions
from sweep_core.geo.locate import locate, rays_of, rays_through
from sweep_core.geo.terrain import Terrain
from sweep_core.geo.view import footprint
from sweep_core.inference.detector import Detector
from sweep_core.inference.tiling import Tile
from sweep_core.records.base import derived_id
from sweep_core.records.detections import Detections
from sweep_core.records.footprint import Footprint
from sweep_core.records.frame import Frame
from sweep_core.records.sighting import Look, Picture, PictureKind, Position, Sighting
from sweep_core.search import PERSON_LENGTH_M
from sweep_core.search.appearance import describe
from sweep_core.search.pictures import ALL_KINDS, pictures_of

if TYPE_CHECKING:
    from edge_agent.pipeline.clues import Clues

NO_POSE = "the frame has no position"


@dataclass(frozen=True)
class Findings:
    detections: Detections
    sightings: Sequence[Sighting] = ()
    pictures: Sequence[Picture] = ()
    footprints: Sequence[Footprint] = ()


@dataclass(frozen=True)
class FrameSearch:
    """Safe to use from several threads at once, which is what keeps the detector busy."""

    detector: Detector
    terrain: Terrain | None = None
    min_score: float | None = None
    """None is the bundle's own threshold."""
    picture_kinds: Sequence[PictureKind] = ALL_KINDS
    clues: "Clues | None" = None

    def tiles(self, frame: Frame) -> list[Tile]:
        """Tiles that cover the whole frame, each at the scale that its ground needs."""
        regions = scaled_regions(frame, self.terrain, self.detector.bundle.manifest.person_px)
        return [tile for region, scale in regions for tile in self.detector.plan(region, scale)]

    def search(self, frame: Frame) -> Findings:
        view = see_through_fog(frame)
        detections = view.search(self.detector, self.tiles(frame), self.min_score)
        sightings = sightings_of(frame, detections, self.terrain, self.detector.bundle.label)
        found = Findings(
            detections, sightings, self._pictures(frame, sightings), self.footprints(frame, view)
        )
        return self.with_clues(frame, found)

    def with_clues(self, frame: Frame, found: Findings) -> Findings:
        """Adds the hot spots and colours that were asked for. They are sightings, but not detections."""
        if self.clues is None:
            return found
        clues = [
            sighting.model_copy(update={"kind": "clue"})
            for name, boxes in self.clues.find(frame, self.terrain, found.detections)
            for sighting in sightings_of(frame, boxes, self.terrain, name)
        ]
        pictures = [*found.pictures, *self._pictures(frame, clues)]
        return Findings(found.detections, [*found.sightings, *clues], pictures, found.footprints)

    def _pictures(self, frame: Frame, sightings: Sequence[Sighting]) -> list[Picture]:
        return [
            picture
            for sighting in sightings
            for picture in pictures_of(frame.image, sighting, sighting.looks[0].box, self.picture_kinds)
        ]

    def footprints(self, frame: Frame, view: FogView, sharpness: float = 1) -> list[Footprint]:
        """Of a frame that was searched whole; none where its ground is unknown."""
        quality = view.quality * exposure_quality(frame.image, frame.spectrum)
        seen = footprint(frame, self.terrain, quality=quality, haze=view.haze)
        if seen and frame.spectrum == "colour":  # Thermal lenses are too soft to be judged on their own.
            sharpness = min(sharpness, blur_quality(frame.image, PERSON_LENGTH_M / seen.ground_sample_m))
        return [seen.model_copy(update={"quality": seen.quality * sharpness})] if seen else []


def looks_of(frame: Frame, detections: Detections) -> list[Look]:
    """One look for each box, with its ray where the frame has a camera and a pose."""
    rays = None
    if frame.camera and frame.pose and len(detections):
        # Boxes count from the image's corner, and the lens from the centre of the first pixel.
        rays = rays_through(frame.camera, frame.pose, detections.centres - 0.5)
    return [
        Look(
            frame_id=frame.id,
            frame_name=frame.name[-500:],
            frame_index=frame.index,
            box=box,
            score=score,
            ray=rays[row] if rays else None,
        )
        for row, (box, score) in enumerate(zip(*detections.as_lists(), strict=True))
    ]


def sighting_id_of(look: Look, model: str) -> str:
    """The same each time that this model finds this box, so that searching again adds nothing."""
    return derived_id(look.frame_id, model, *map(round, look.box))


def sightings_of(frame: Frame, detections: Detections, terrain: Terrain | None, model: str) -> list[Sighting]:
    """One sighting for each box. A box that cannot be placed is kept, with the reason."""
    looks = looks_of(frame, detections)
    rays = rays_of(looks)
    places = locate(rays, terrain) if rays else [frame.unlocated_reason or NO_POSE] * len(looks)
    return [
        Sighting(
            id=sighting_id_of(look, model),
            time=frame.time or datetime.now(timezone.utc),
            time_trusted=frame.time is not None and frame.time_trusted,
            score=look.score,
            model=model,
            position=place if isinstance(place, Position) else None,
            unlocated_reason=place if isinstance(place, str) else None,
            looks=(look,),
            appearance=describe(frame.image, look.box),
        )
        for look, place in zip(looks, places, strict=True)
    ]
