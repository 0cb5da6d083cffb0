"""The one place where heights above the ellipsoid and above sea level are converted.

`egm96.npz` is the EGM96 geoid (NGA and NASA, public domain) every half degree: docs/geolocation.md says
how it was made. EGM2008 and most national datums lie within a metre or two of it.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sweep_core.geo.geodesy import Floats, wrap_deg
from sweep_core.geo.terrain import interpolate

NODES_PER_DEGREE = 2


def geoid_m(lat: ArrayLike, lon: ArrayLike) -> Floats:
    """How far sea level lies above the WGS 84 ellipsoid."""
    x, y = np.broadcast_arrays(wrap_deg(lon) + 180, np.subtract(90.0, lat))
    heights = interpolate(_nodes(), x.ravel() * NODES_PER_DEGREE + 0.5, y.ravel() * NODES_PER_DEGREE + 0.5)
    return heights.reshape(x.shape)


def amsl_from_ellipsoid(alt_ellipsoid_m: float, lat: float, lon: float) -> float:
    return alt_ellipsoid_m - float(geoid_m(lat, lon))


def ellipsoid_from_amsl(alt_amsl_m: float, lat: float, lon: float) -> float:
    return alt_amsl_m + float(geoid_m(lat, lon))


@cache
def _nodes() -> NDArray[np.float32]:
    """Stored as steps of a decimetre along each parallel, which compress to a tenth of the size."""
    with np.load(Path(__file__).with_name("egm96.npz")) as archive:
        nodes: NDArray[np.float32] = archive["steps_dm"].cumsum(axis=1, dtype=np.float32) / 10
    return nodes
