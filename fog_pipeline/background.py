"""The colour and depth models of one scene, and what a new frame shows against them."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from fog_pipeline import depth
from fog_pipeline.canvas import CanvasMove
from fog_pipeline.depth import Plane
from fog_pipeline.edges import edge_strength, is_ghost, weigh_by_edges
from fog_pipeline.gradients import band_gradient_planes, fine_gradient_planes
from fog_pipeline.kde import Features, KdeModel, mix, shifted
from fog_pipeline.lighting import relit
from fog_pipeline.masks import Region, find_regions, paint
from fog_pipeline.parallax import is_parallax
from fog_pipeline.settings import MotionSettings
from sweep_core.records.frame import Image

MAX_STANDING_FRAMES = 250
"""After this long in one place, a thing is part of the ground."""
UNSEEN_DENSITY = 0.04
LEAST_SURROUNDING_DENSITY = 0.4
MIN_BANDWIDTH = 2.0
_GRID_CELLS = 1500
_DETAIL_WINDOW_PX = 31
_AMBIENT_EVERY = 15


@dataclass(frozen=True)
class Evidence:
    """All on the canvas."""

    depth: Image
    density: Plane
    mask: Image
    regions: list[Region]


class Background:
    def __init__(self, shape: tuple[int, ...], settings: MotionSettings) -> None:
        self._settings = settings
        height, width = shape[:2]
        self._colour = KdeModel(
            (3 if settings.colour_features == "values" else 2, height, width), settings.samples
        )
        self._depth = KdeModel((2, height, width), settings.samples)
        self._cleaner = depth.DepthCleaner(settings.depth_moderation)
        self._ambient: Plane | None = None
        self._edges, self._mask, self._standing = np.zeros((3, height, width), np.uint8)
        self._usual_edges = np.zeros((height, width), np.float32)
        step = max(1, round((height * width / _GRID_CELLS) ** 0.5))
        self._grid = tuple(slice(min(step // 2, side - 1), None, step) for side in (height, width))
        self._frames = 0

    def move(self, move: CanvasMove) -> None:
        def moved(plane: NDArray[Any]) -> NDArray[Any]:
            if move.warp is None:
                return shifted(plane, move.right, move.down)
            return cv2.warpPerspective(plane, move.warp, plane.shape[::-1], flags=cv2.INTER_NEAREST)

        if move.warp is None and not (move.right or move.down):
            return
        for model in (self._colour, self._depth):
            if move.warp is None:
                model.scroll(move.right, move.down)
            else:
                model.warp(move.warp)
        self._edges, self._usual_edges = moved(self._edges), moved(self._usual_edges)
        self._mask, self._standing = moved(self._mask), moved(self._standing)

    def observe(self, image: Image, covered: Image, camera_moves: bool) -> Evidence:
        """Compares a colour frame that lies on the canvas where `covered` is set, then learns from it."""
        settings = self._settings
        values = np.stack(cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb))).astype(np.uint8, copy=False)
        luma, depth_map = values[0], self._depth_map(image)
        edges = edge_strength(luma)
        for model in (self._colour, self._depth):
            model.limit(settings.moving_samples if camera_moves else settings.samples)
        slack = None
        if camera_moves:
            # Misalignment shows at edges that both frames have; a mover's own edges are in only one.
            lasting = cv2.min(edges, self._edges)
            slack = np.asarray(cv2.convertScaleAbs(lasting, alpha=settings.slack_px / 2), np.uint8)
        self._edges = edges

        colour = values if settings.colour_features == "values" else np.stack(band_gradient_planes(luma))
        expected = self._expected(self._colour, covered)
        if settings.follows_light:
            colour[0] = relit(colour[0], colour[0][self._grid] - expected[0])
        bandwidths = self._bandwidths(colour, expected, luma)
        density = colour_density = self._colour.density(colour, bandwidths, slack)
        lessons = [(self._colour, colour)]
        if settings.depth_weight and self._cleaner.accepts(luma[self._grid], depth_map[self._grid]):
            fine = settings.depth_features == "fine gradients"
            slopes = np.stack((fine_gradient_planes if fine else band_gradient_planes)(depth_map))
            widths = self._bandwidths(slopes, self._expected(self._depth, covered), depth_map)
            density = mix(colour_density, self._depth.density(slopes, widths, slack), settings.depth_weight)
            lessons.append((self._depth, slopes))
        unseen = colour_density < UNSEEN_DENSITY
        if settings.weighs_edges:
            weigh_by_edges(density, edges, self._usual_edges, self._colour.counts, bandwidths[0] / 2)
        threshold = settings.threshold
        if camera_moves:
            density, threshold = _against_surroundings(density), settings.moving_threshold
        np.putmask(density, covered == 0, 1)

        regions = find_regions(density, threshold)
        if settings.cleans_mask:
            regions = [region for region in regions if self._is_mover(region, luma, camera_moves)]
            self._mask = paint(regions, density.shape)
        else:
            self._mask = (density < threshold) * np.uint8(255)

        ground = covered if settings.learns_movers or camera_moves else self._ground(covered, regions, unseen)
        # The first samples hold whatever was passing, so they are replaced at once.
        eager = camera_moves or self._frames < 2 * settings.samples
        for model, features in lessons:
            model.learn(features, ground, replace=eager or self._frames % settings.learn_every == 0)
        self._frames += 1
        return Evidence(depth_map, density, self._mask, regions)

    def _depth_map(self, image: Image) -> Image:
        settings = self._settings
        if not settings.steady_ambient:
            sky = depth.skylight(image, settings.sky_threshold)
            self._ambient = depth.ambient_light(image, sky, settings.dark_window_px)
        elif self._ambient is None or self._frames % _AMBIENT_EVERY == 0:
            small = np.ascontiguousarray(image[self._grid])
            ambient = depth.ambient_light(small, depth.skylight(small, settings.sky_threshold), 1, 0.02)
            self._ambient = (
                ambient if self._ambient is None else self._ambient + (ambient - self._ambient) / 20
            )
        return depth.transmission(image, self._ambient, settings.dark_window_px)

    def _expected(self, model: KdeModel, covered: Image) -> Plane:
        """The model's background on a coarse grid; NaN where it is unknown or was last hidden."""
        rows, columns = self._grid
        expected = model.mean(rows, columns)
        expected[:, (self._mask[rows, columns] != 0) | (covered[rows, columns] == 0)] = np.nan
        return expected

    def _bandwidths(self, features: Features, expected: Plane, picture: Image) -> Plane:
        """From the frame itself, so that one setting serves dense fog and a clear day."""
        rows, columns = self._grid
        errors = np.sort(np.abs(features[:, rows, columns] - expected)[:, ~np.isnan(expected[0])])
        noise = 1.48 * errors[:, errors.shape[1] // 2] if errors.size else np.zeros(len(features))
        detail = cv2.norm(picture, cv2.blur(picture, (_DETAIL_WINDOW_PX,) * 2)) / picture.size**0.5
        widths = np.hypot(
            self._settings.noise_bandwidths * noise, self._settings.contrast_bandwidths * detail
        )
        return np.asarray(np.maximum(widths, MIN_BANDWIDTH), np.float32)

    def _is_mover(self, region: Region, luma: Image, camera_moves: bool) -> bool:
        """Where it finds a ghost, the models start again."""
        place = region.rows, region.columns
        mean = self._colour.mean(*place, planes=1)[0]
        background = np.where(np.isnan(mean), luma[place], mean + 0.5).astype(np.uint8)
        if camera_moves:
            return not is_parallax(region, luma[place], background)
        if is_ghost(region, luma[place], background):
            for model in (self._colour, self._depth):
                model.counts[place][region.mask != 0] = 0
            return False
        return True

    def _ground(self, covered: Image, regions: list[Region], unseen: depth.Mask) -> Image:
        """Where to learn: everywhere but under a mover whose colour a settled model has never seen there.

        Withholding any more would keep the trail that a slow mover leaves in a young model.
        """
        self._standing = (self._standing + (self._standing < 255)) & self._mask
        ground = covered.copy()
        for region in regions:
            place = region.rows, region.columns
            settled = self._colour.counts[place] == self._colour.capacity
            passing = self._standing[place] <= MAX_STANDING_FRAMES
            ground[place][(region.mask != 0) & unseen[place] & settled & passing] = 0
        return ground


def _against_surroundings(density: Plane) -> Plane:
    """Parallax and drifting fog lower the density over whole areas, where a person lowers it in one spot."""
    around = cv2.blur(np.ascontiguousarray(density[::4, ::4]), (9, 9))
    return np.asarray(
        density * cv2.resize(1 / np.maximum(around, LEAST_SURROUNDING_DENSITY), density.shape[::-1]),
        np.float32,
    )
