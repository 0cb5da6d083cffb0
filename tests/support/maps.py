"""A map file with a red spot at a known place."""

import numpy as np
import rasterio
from pyproj import Transformer
from support.sightings import ORIGIN

from sweep_core.geo.geodesy import from_local

FIGURE = tuple(map(float, from_local(5, 8, *ORIGIN)))


def write_orthophoto(path, dtype="uint8", bands=3):
    east, north = Transformer.from_crs(4326, 32632).transform(*FIGURE)
    pixels = np.full((bands, 1200, 1200), 100, dtype)
    pixels[3:], pixels[0, 190:210, 290:310] = 255, 220
    place = {"crs": "EPSG:32632", "transform": rasterio.Affine(0.1, 0, east - 30, 0, -0.1, north + 20)}
    with rasterio.open(path, "w", "GTiff", 1200, 1200, bands, dtype=dtype, **place) as file:
        file.write(pixels)
    return path
