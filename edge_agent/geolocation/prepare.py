"""Fetches Copernicus terrain for an area, into the folder where every command looks for it."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import httpx
import numpy as np

from edge_agent.geolocation.describe import describe
from sweep_core.errors import InputError, SkysweepError
from sweep_core.files import move_over
from sweep_core.formats.areas.files import AREA_SUFFIXES, read_shapes
from sweep_core.formats.logs.reading import READERS, read_log
from sweep_core.formats.missions.files import is_mission_file, read_mission
from sweep_core.geo.geodesy import is_fix, metres_per_degree, wrap_deg
from sweep_core.geo.raster import RasterGrid
from sweep_core.geo.terrain import prepared_folder

# A few countries are withheld at 30 m, and open at 90 m. The names count tenths of an arc second.
SOURCES = {
    10: "https://copernicus-dem-30m.s3.amazonaws.com",
    30: "https://copernicus-dem-90m.s3.amazonaws.com",
}
CREDIT = (
    "Copernicus DEM: © DLR e.V. 2010-2014 and © Airbus Defence and Space GmbH 2014-2018, "
    "provided under COPERNICUS by the European Union and ESA; all rights reserved."
)
MARGIN_M = 3000
MAX_TILES = 36
MAX_TILE_BYTES = 256 * 2**20
ATTEMPTS = 3
_PLACE = re.compile(r"\s*([+-]?\d+(?:\.\d+)?)\s*,\s*([+-]?\d+(?:\.\d+)?)\s*")

Tile = tuple[int, int]
"""The latitude and longitude of its south-west corner."""


def places_of(area: str) -> list[tuple[float, float]]:
    """From `lat,lon`, an area file, or any other file that holds a position."""
    if match := _PLACE.fullmatch(area):
        if not is_fix(float(match[1]), float(match[2])):
            raise InputError(f"{area}: not a place: give latitude,longitude in degrees")
        return [(float(match[1]), float(match[2]))]
    path = Path(area)
    if not (places := _places_in(path)):
        raise InputError(f"{path}: it holds no position")
    return places


def _places_in(path: Path) -> list[tuple[float, float]]:
    """All of them: a flight ends where it began, however far it goes."""
    if is_mission_file(path):
        mission = read_mission(path).mission
        return [(item.lat, item.lon) for item in (mission.home, *mission.items) if item and item.has_position]
    if path.suffix.lower() in AREA_SUFFIXES:
        return [(lat, lon) for shape in read_shapes(path) for lon, lat in shape.vertices]
    if path.suffix.lower() in READERS:
        return [(lat, lon) for lat, lon, _, _ in read_log(path).track.positions.table().tolist()]
    found = describe(path)
    return [(end["lat"], end["lon"]) for end in (found["first"], found.get("last")) if end]


def tiles_around(places: Sequence[tuple[float, float]]) -> list[Tile]:
    lat, lon = np.array(places).T
    lon = lon[0] + wrap_deg(lon - lon[0])  # An area may straddle the 180th meridian.
    east_deg, north_deg = np.divide(MARGIN_M, metres_per_degree(min(np.abs(lat).max(), 89)))
    rows = range(max(math.floor(lat.min() - north_deg), -90), min(math.floor(lat.max() + north_deg), 89) + 1)
    columns = range(math.floor(lon.min() - east_deg), math.floor(lon.max() + east_deg) + 1)
    if len(rows) * len(columns) > MAX_TILES:
        raise InputError(
            f"the area spans {len(rows) * len(columns)} tiles of one degree, and the limit is {MAX_TILES}"
        )
    return [(row, (column + 180) % 360 - 180) for row in rows for column in columns]


def fetch_tiles(tiles: Sequence[Tile], source: str | None, report: Callable[[str], None]) -> list[Path]:
    """Tiles already stored are not fetched again, so an interrupted run can simply be repeated."""
    if source and not source.startswith(("http://", "https://")):
        raise InputError(f"--source {source} is not an http or https address")
    prepared_folder().mkdir(parents=True, exist_ok=True)
    stored = []
    with httpx.Client(follow_redirects=True, timeout=30) as client:
        for tile in tiles:
            paths = {tenths: prepared_folder() / f"{_name(tile, tenths)}.tif" for tenths in SOURCES}
            path = next(filter(Path.exists, paths.values()), None)
            if path is None:
                report(f"fetching the tile at {tile[0]}, {tile[1]}")
                found = (p for tenths, p in paths.items() if _fetch(client, source or SOURCES[tenths], p))
                path = next(found, None)
            if path is None:
                report(f"there is no tile at {tile[0]}, {tile[1]}, as there is none for open sea")
            else:
                stored.append(path)
    if not stored:
        raise SkysweepError(
            "there is no terrain for this area: is it at sea, or are latitude and longitude swapped?"
        )
    return stored


def _name(tile: Tile, tenths: int) -> str:
    lat, lon = tile
    return f"Copernicus_DSM_COG_{tenths}_{'NS'[lat < 0]}{abs(lat):02}_00_{'EW'[lon < 0]}{abs(lon):03}_00_DEM"


def _fetch(client: httpx.Client, source: str, path: Path) -> bool:
    """False where the server has no such tile. A tile appears under its name only when whole and readable."""
    url, partial = f"{source.rstrip('/')}/{path.stem}/{path.name}", path.with_name(f".{path.name}")
    try:
        for attempt in range(1, ATTEMPTS + 1):
            try:
                if not _download(client, url, partial):
                    return False
                break
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                if attempt == ATTEMPTS:
                    cause = str(error).partition("\n")[0] or type(error).__name__
                    raise SkysweepError(f"{url} could not be fetched: {cause}") from error
        try:
            RasterGrid(partial).verify()
        except InputError as error:
            raise SkysweepError(f"{url} is not a terrain tile: is a sign-in page in the way?") from error
        move_over(partial, path)
        return True
    finally:
        partial.unlink(missing_ok=True)


def _download(client: httpx.Client, url: str, path: Path) -> bool:
    with client.stream("GET", url) as response, path.open("wb") as file:
        if response.status_code == httpx.codes.NOT_FOUND:
            return False
        for chunk in response.raise_for_status().iter_bytes():
            file.write(chunk)
            if file.tell() > MAX_TILE_BYTES:
                raise SkysweepError(f"{url} is larger than any terrain tile")
    return True
