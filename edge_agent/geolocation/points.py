"""Pixels that a user has picked, read from a table and placed on the ground."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from edge_agent.sources.photo import Geometry
from edge_agent.sources.recorded import Recording
from sweep_core.errors import InputError
from sweep_core.formats.pictures.listing import Entry
from sweep_core.formats.printed_table import as_text
from sweep_core.formats.tables import BLANKS, Columns, open_table
from sweep_core.geo.locate import locate_things, rays_through
from sweep_core.geo.terrain import Terrain
from sweep_core.records.sighting import Position, Ray

ALIASES = {
    "image": ("image", "filename", "file", "photo", "frame"),
    "x": ("x", "xpx"),
    "y": ("y", "ypx"),
    "id": ("id", "marker"),
    "frame": ("frame",),
    "lat": ("lat", "latitude"),
    "lon": ("lon", "longitude"),
}
PRINTED_COLUMNS = "image", "x", "y", "lat", "lon", "alt_m", "radius_m"
EDGE_SLACK_PX = 1.5


@dataclass(frozen=True)
class Point:
    line: int
    image: str
    x: float
    y: float
    id: str = ""
    frame: int = 0
    """In a video."""
    surveyed: tuple[float, float] | None = None


def read_points(path: Path, with_surveyed: bool = False) -> list[Point]:
    points = []
    with open_table(path, _find_columns, "the columns image, x and y") as table:
        for row in table:
            image, x, y = table.text(row, "image"), table.number(row, "x"), table.number(row, "y")
            if not image or x is None or y is None:
                raise table.fault("image, x and y each need a value")
            lat, lon = (table.number(row, name) if with_surveyed else None for name in ("lat", "lon"))
            surveyed = None if lat is None or lon is None else (lat, lon)
            frame = round(table.number(row, "frame") or 0)
            name = unicodedata.normalize("NFC", table.text(row, "id"))
            name = "" if name.lower() in BLANKS else name  # Or every row marked NA would be one point.
            points.append(Point(table.line, image, x, y, name, frame, surveyed))
    return points


def geometries(points: Sequence[Point], recording: Recording) -> dict[tuple[str, int], Geometry | str]:
    """By image and frame. Text says why there is none."""
    by_name: dict[str, list[Entry]] = defaultdict(list)
    for entry in recording.entries:
        by_name[_folded(entry.path.name)].append(entry)
    found: dict[tuple[str, int], Geometry | str] = {}
    for image, frame in sorted({(point.image, point.frame) for point in points}):
        try:
            found[image, frame] = recording.geometry(_entry(image, by_name), frame)
        except InputError as error:
            found[image, frame] = str(error)
    return found


def locate_points(
    points: Sequence[Point], known: dict[tuple[str, int], Geometry | str], terrain: Terrain | None
) -> list[Position | str]:
    """In the same order. Points that share an id all get the one position that fits their rays."""
    rays = _rays(points, known)
    names = [point.id or row for row, point in enumerate(points)]
    things: dict[str | int, list[Ray]] = defaultdict(list)
    for name, ray in zip(names, rays, strict=True):
        if isinstance(ray, Ray):
            things[name].append(ray)
    places = dict(zip(things, locate_things(list(things.values()), terrain), strict=True))
    return [ray if isinstance(ray, str) else places[name] for name, ray in zip(names, rays, strict=True)]


def printed_rows(
    points: Sequence[Point], places: Sequence[Position | str], terrain: Terrain | None
) -> Iterator[tuple[str, ...]]:
    """Under `PRINTED_COLUMNS`. Heights are the terrain model's own, so that the two can be compared."""
    numbers = [
        (None,) * 4 if isinstance(at, str) else (at.lat, at.lon, at.alt_amsl_m, at.radius_m) for at in places
    ]
    table = np.array(numbers, np.float64).reshape(-1, 4)
    if terrain:
        ground_m = terrain.heights(table[:, 0], table[:, 1])
        table[:, 2] = np.where(np.isnan(ground_m), table[:, 2], ground_m)
    for point, (lat, lon, alt_m, radius_m) in zip(points, table.tolist(), strict=True):
        cells = f"{lat:.8f}", f"{lon:.8f}", f"{alt_m:.2f}", f"{radius_m:.2f}"
        known = ("" if cell == "nan" else cell for cell in cells)
        yield as_text(point.image), f"{point.x:.10g}", f"{point.y:.10g}", *known


def _rays(points: Sequence[Point], known: dict[tuple[str, int], Geometry | str]) -> list[Ray | str]:
    rows: dict[tuple[str, int], list[int]] = defaultdict(list)
    for row, point in enumerate(points):
        rows[point.image, point.frame].append(row)
    rays: dict[int, Ray | str] = {}
    for key, own in rows.items():
        geometry = known[key]
        if isinstance(geometry, str) or geometry.camera is None or geometry.pose is None:
            reason = geometry if isinstance(geometry, str) else str(geometry.unlocated_reason)
            rays.update(dict.fromkeys(own, reason))
            continue
        pixels = np.array([(points[row].x, points[row].y) for row in own])
        within = (pixels >= -EDGE_SLACK_PX) & (pixels <= np.add(geometry.size, EDGE_SLACK_PX))
        inside = within[:, 0] & within[:, 1]
        outside = "the pixel is outside the image, which is {}x{}".format(*geometry.size)
        through = rays_through(geometry.camera, geometry.pose, np.where(inside[:, None], pixels, 0))
        rays.update((row, ray if ok else outside) for row, ray, ok in zip(own, through, inside, strict=True))
    return [rays[row] for row in range(len(points))]


def _entry(image: str, by_name: dict[str, list[Entry]]) -> Entry:
    """By its path from the folder, in either slash and any case, or by its bare name if that is unique."""
    wanted = PurePosixPath(image.replace("\\", "/"))
    named = by_name.get(_folded(wanted.name), [])
    exact = [entry for entry in named if entry.name == str(wanted)]
    ending = [e for e in named if _folded(f"/{e.path.as_posix()}").endswith(_folded(f"/{wanted}"))]
    matches = exact or ending
    if len(matches) != 1:
        raise InputError(
            f"{len(matches)} images have this name: give its folder too" if matches else "no such image"
        )
    return matches[0]


def _folded(name: str) -> str:
    """macOS stores an accent apart from its letter, and a keyboard gives the two as one."""
    return unicodedata.normalize("NFC", name).casefold()


def _find_columns(header: list[str]) -> Columns | None:
    names = [re.sub(r"[^a-z]", "", cell) for cell in header]
    columns: dict[str, int] = {}
    for column, aliases in ALIASES.items():
        free = [names.index(alias) for alias in aliases if alias in names]
        if free := [index for index in free if index not in columns.values()]:
            columns[column] = free[0]
    return columns if {"image", "x", "y"} <= columns.keys() else None
