"""A position in each of the forms that search teams read out."""

from collections.abc import Callable
from functools import cache

from pydantic import BaseModel

_BANDS = "CDEFGHJKLMNPQRSTUVWXX"
_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ"


class Coordinates(BaseModel):
    """WGS 84. UTM and MGRS are None in the polar caps, which those grids leave out."""

    degrees: str
    degrees_minutes: str
    utm: str | None
    mgrs: str | None


def coordinates(lat: float, lon: float) -> Coordinates:
    utm = mgrs = None
    if -80 <= lat <= 84:
        zone = _zone(lat, lon)
        # The grids truncate: a reference names the square's south-west corner.
        east, north = map(int, _projection(zone, south=lat < 0)(lon, lat))
        square = (
            _LETTERS[(zone - 1) % 3 * 8 + east // 100_000 - 1]
            + _LETTERS[(north // 100_000 + (zone + 1) % 2 * 5) % 20]
        )
        grid_zone = f"{zone}{_BANDS[int(lat + 80) // 8]}"
        utm = f"{grid_zone} {east:07d}E {north:07d}N"
        mgrs = f"{grid_zone} {square} {east % 100_000:05d} {north % 100_000:05d}"
    return Coordinates(
        degrees=f"{lat:.6f}, {lon:.6f}",
        degrees_minutes=f"{_with_minutes(lat, 'NS')} {_with_minutes(lon, 'EW')}",
        utm=utm,
        mgrs=mgrs,
    )


def _with_minutes(angle_deg: float, hemispheres: str) -> str:
    degrees, thousandths = divmod(round(abs(angle_deg) * 60_000), 60_000)
    return f"{degrees}°{thousandths / 1000:06.3f}'{hemispheres[angle_deg < 0]}"


def _zone(lat: float, lon: float) -> int:
    if 56 <= lat < 64 and 3 <= lon < 12:  # South-west Norway.
        return 32
    if lat >= 72 and 0 <= lon < 42:  # Svalbard.
        return 31 + 2 * int((lon + 3) // 12)
    return int((lon + 180) // 6) % 60 + 1


@cache
def _projection(zone: int, south: bool) -> Callable[[float, float], tuple[float, float]]:
    from pyproj import Proj  # The station would otherwise load it at every start.

    return Proj(proj="utm", zone=zone, south=south, ellps="WGS84")
