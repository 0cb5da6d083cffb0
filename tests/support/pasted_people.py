"""Real people from the Unicamp frames, pasted at true scale and at known places into the Tuniu photos.

Pixels come from the bundle-adjusted cameras, so they owe nothing to the geolocation under test.
"""

import csv
import json
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
import pyproj
import rasterio
from support.photos import copy_with_tags

FULL_SIZE = (5472, 3648)
PERSON_M = 1.7
SPACING_M = 45
EDGE_PX = 400


@dataclass
class PlacedPerson:
    lat: float
    lon: float
    pixels: dict = field(default_factory=dict)
    """The person's centre in each photo that shows them."""


def paste(image, cutout, centre, length_px):
    """`cutout` is the person with a quarter of their length around them, which fades into the ground."""
    factor = 1.5 * length_px / cutout.shape[0]
    cutout = cv2.resize(cutout, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    height, width = cutout.shape[:2]
    fades = [
        np.minimum(np.arange(side), np.arange(side)[::-1]) / (0.2 * length_px) for side in (height, width)
    ]
    opacity = np.minimum.outer(*fades).clip(0, 1)[..., None]
    left, top = round(centre[0] - width / 2), round(centre[1] - height / 2)
    ground = image[top : top + height, left : left + width]
    ground[:] = opacity * cutout + (1 - opacity) * ground


def unicamp_cutouts(shared_data):
    """People who stand clear of others, the largest first."""
    root = shared_data / "people" / "unicamp"
    labels = json.loads((root / "test.json").read_bytes())
    files = {
        image["id"]: root / "images" / "test" / Path(image["file_name"]).name for image in labels["images"]
    }
    for label in sorted(labels["annotations"], key=lambda label: -label["bbox"][3]):
        x, y, width, height = map(round, label["bbox"])
        beside = [other["bbox"] for other in labels["annotations"] if other["image_id"] == label["image_id"]]
        if sum(np.hypot(other[0] - x, other[1] - y) < height for other in beside) == 1:
            margin = height // 4
            frame = cv2.imread(str(files[label["image_id"]]))
            cutout = frame[max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width + margin]
            if cutout.shape[:2] == (height + 2 * margin, width + 2 * margin):
                yield cutout


def write_flight(shared_data, folder, cutouts):
    """Writes the four photos at their original size, and returns where the people are."""
    survey = _Survey(shared_data / "flight" / "tuniu")
    chosen = []
    for point in sorted(survey.points, key=lambda point: -len(survey.views(point))):
        clear = all(np.linalg.norm(point - other) > SPACING_M for other in chosen)
        if len(chosen) < len(cutouts) and clear and survey.views(point):
            chosen.append(point)
    people = [PlacedPerson(*survey.lat_lon(point)) for point in chosen]
    cast = list(zip(people, chosen, cutouts, strict=True))
    folder.mkdir()
    for shot in survey.shots:
        source = survey.folder / f"{shot}.tif"
        image = cv2.resize(cv2.imread(str(source)), FULL_SIZE, interpolation=cv2.INTER_CUBIC)
        for person, point, cutout in cast:
            if view := survey.views(point).get(shot):
                paste(image, cutout, *view)
                person.pixels[f"{shot}.jpg"] = view[0]
        copy_with_tags(source, folder / f"{shot}.jpg", image)
    return people


class _Survey:
    """The reconstruction, whose coordinates are metres of UTM from its reference point."""

    def __init__(self, folder):
        self.folder = folder
        (scene,) = json.loads((folder / "reconstruction.json").read_bytes())
        (lens,), self.shots = scene["cameras"].values(), scene["shots"]
        width, height = FULL_SIZE
        self._matrix = np.array(
            [
                [lens["focal_x"] * width, 0, (width - 1) / 2 + lens["c_x"] * width],
                [0, lens["focal_y"] * width, (height - 1) / 2 + lens["c_y"] * width],
                [0, 0, 1],
            ]
        )
        self._distortion = np.array([lens[name] for name in ("k1", "k2", "p1", "p2", "k3")])
        with rasterio.open(folder / "dsm.tif") as surface:
            self._heights, self._to_cells = surface.read(1), ~surface.transform
            self._to_utm = pyproj.Transformer.from_crs(4326, surface.crs, always_xy=True)
        reference = scene["reference_lla"]
        self._origin = np.array([*self._to_utm.transform(reference["longitude"], reference["latitude"]), 0])
        self.points = []
        for row in csv.DictReader((folder / "points.csv").read_text().splitlines()):
            east, north = self._to_utm.transform(float(row["lon"]), float(row["lat"]))
            self.points.append(np.array([east, north, float(row["alt_m"])]) - self._origin)
            pixel = self._project(Path(row["image"]).stem, self.points[-1:])[0]
            assert np.allclose((pixel + 0.5) / 4 - 0.5, (float(row["x"]), float(row["y"])), atol=1)

    def lat_lon(self, point):
        return self._to_utm.transform(*(point + self._origin)[:2], direction="INVERSE")[::-1]

    def views(self, point):
        """The pixel, and a person's length there, in each photo that has a clear sight of the point."""
        views = {}
        for shot, pose in self.shots.items():
            turn = cv2.Rodrigues(np.array(pose["rotation"]))[0]
            ahead, camera = turn @ point + pose["translation"], -turn.T @ pose["translation"]
            pixel, end = self._project(shot, [point, point + PERSON_M * turn[1]])
            framed = (pixel > EDGE_PX).all() and (pixel < np.subtract(FULL_SIZE, EDGE_PX)).all()
            # Far outside the frame the lens polynomial folds back into it.
            if framed and np.hypot(*ahead[:2]) < ahead[2] and self._in_sight(point, camera):
                views[shot] = pixel, float(np.linalg.norm(end - pixel))
        return views

    def _project(self, shot, points):
        turn, shift = (np.array(self.shots[shot][name]) for name in ("rotation", "translation"))
        return cv2.projectPoints(np.array(points), turn, shift, self._matrix, self._distortion)[0][:, 0]

    def _in_sight(self, point, camera):
        line = self._origin + np.linspace(point, camera, 200)[2:60]
        columns, rows = (cells.astype(int) for cells in self._to_cells @ (line[:, 0], line[:, 1]))
        heights = self._heights[
            rows.clip(0, len(self._heights) - 1), columns.clip(0, self._heights.shape[1] - 1)
        ]
        return not (heights > line[:, 2]).any()
