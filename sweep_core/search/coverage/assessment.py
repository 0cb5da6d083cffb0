"""What is known of an area: its shares, a layer for the map, and its gaps."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from sweep_core.records.area import Shape
from sweep_core.records.base import Record

if TYPE_CHECKING:
    from sweep_core.search.coverage.cells import Cells, Mask

SEARCHED_QUALITY = 0.7
CoverKind = Literal["scrub", "forest", "roofs"]
SURFACE_SHOWN: dict[CoverKind, float] = {"scrub": 0.6, "forest": 0.25, "roofs": 0.05}

METHOD = (
    "This is surface seen, not a chance of finding: nobody under rubble, a roof or leaves is seen. Ground "
    "counts as searched where analysed frames, shrunk by their position error, showed it with a quality of "
    f"at least {SEARCHED_QUALITY}, after discounts for coarse resolution, blur, darkness, glare, haze, "
    "washed-out thermal, hiding terrain and marked cover. It is pending while a hit there is unreviewed."
)

State = Literal["searched", "pending", "poor", "unseen"]


class Cover(Record):
    """Ground that the operator marks as hidden from above."""

    shape: Shape
    kind: CoverKind


@dataclass(frozen=True)
class Coverage:
    area_m2: float
    cells: "Cells"
    states: "dict[State, Mask]"
    """Each cell of the area is in exactly one. The best state comes first."""
    worth_flying: "Mask"
    """Unseen, or poorly seen for a reason other than cover, which another flight would not lift."""

    @property
    def shares(self) -> dict[State, float]:
        counts = {state: int(mask.sum()) for state, mask in self.states.items()}
        return {state: count / sum(counts.values()) for state, count in counts.items()}

    def layer(self) -> dict[str, Any]:
        """GeoJSON, with one feature for each state that has any ground."""
        cells, masks = self.cells.simplified(list(self.states.values()))
        features = [
            {
                "type": "Feature",
                "properties": {"state": state},
                "geometry": {
                    "type": "MultiPolygon",
                    "coordinates": cells.outlines(mask, cells.side_m * 0.7),
                },
            }
            for state, mask in zip(self.states, masks, strict=True)
            if mask.any()
        ]
        return {"type": "FeatureCollection", "features": features}

    def gaps(self) -> list[Shape]:
        """Their holes are ground that needs no flight."""
        return [
            Shape(name="Gap", kind="polygon", vertices=tuple(outer), holes=tuple(map(tuple, holes)))
            for outer, *holes in self.cells.outlines(self.worth_flying, self.cells.side_m * 0.7)
        ]
