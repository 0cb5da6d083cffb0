"""The next search: what the last ones left."""

from sweep_core.errors import InputError
from sweep_core.records.area import Shape
from sweep_core.search.coverage.assessment import Coverage
from sweep_core.search.planning.request import SearchRequest


def gap_request(request: SearchRequest, coverage: Coverage) -> SearchRequest:
    """The same aircraft, camera and no-fly zones as `request`, over the unseen and poorly seen ground."""
    gaps = coverage.gaps()
    if not gaps:
        raise InputError("there are no gaps to fly: another flight would show nothing more of this area")
    holes = [
        Shape(kind="polygon", vertices=hole)
        for shape in request.shapes
        for hole in shape.holes
        if request.holes_are_no_fly
    ]
    changes = {"shapes": tuple(gaps), "no_fly": (*request.no_fly, *holes), "holes_are_no_fly": False}
    return request.model_copy(update=changes | {"pattern": "sweep"})
