"""Which of a file's shapes a person means to search."""

from collections.abc import Sequence

from sweep_core.errors import InputError
from sweep_core.formats.areas.names import means_home
from sweep_core.records.area import Shape

_NAMES_LISTED = 12


def shapes_to_search(shapes: Sequence[Shape], names: Sequence[str] = ()) -> list[Shape]:
    """Those named; or else the areas, failing that the lines or the points, if they are one thing."""
    candidates = [shape for shape in shapes if not shape.no_fly]
    if names:
        known = {shape.name.casefold() for shape in candidates}
        if unknown := [name for name in names if name.casefold() not in known]:
            raise InputError(f"nothing to search is named {unknown[0]!r}; there is {_listed(candidates)}")
        return [shape for shape in candidates if shape.name.casefold() in map(str.casefold, names)]
    candidates = (
        [shape for shape in candidates if shape.is_area]
        or [shape for shape in candidates if shape.kind == "line"]
        or [shape for shape in candidates if not means_home(shape.name)]
    )
    if not candidates:
        raise InputError("the file holds nothing to search, only no-fly zones or a take-off point")
    for chosen in (candidates, [shape for shape in candidates if "search" in shape.name.casefold()]):
        if len({shape.name for shape in chosen}) == 1:
            return chosen
    raise InputError(f"choose what to search with --name, once or more: {_listed(candidates)}")


def marked_home(shapes: Sequence[Shape]) -> tuple[float, float] | None:
    """The latitude and longitude of the point named Home, Launch or Take-off."""
    points = {shape.vertices[0] for shape in shapes if shape.kind == "point" and means_home(shape.name)}
    if len(points) > 1:
        raise InputError("the file marks more than one take-off point: choose with --home LAT,LON")
    return next(((lat, lon) for lon, lat in points), None)


def _listed(shapes: Sequence[Shape]) -> str:
    names = list(
        dict.fromkeys(repr(shape.name) for shape in sorted(shapes, key=lambda shape: not shape.is_area))
    )
    more = f" and {len(names) - _NAMES_LISTED} more" if len(names) > _NAMES_LISTED else ""
    return ", ".join(names[:_NAMES_LISTED]) + more
