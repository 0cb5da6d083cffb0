"""Outlines drawn on an incident's map."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field, model_validator
from sqlalchemy import select

from gcs_server.schema import Name, Schema
from gcs_server.storage.database import Reading
from gcs_server.storage.tables import Zone
from sweep_core.records.area import Shape
from sweep_core.records.base import Latitude, Longitude

MAX_VERTICES = 5000
Ring = Annotated[list[tuple[Longitude, Latitude]], Field(min_length=1, max_length=MAX_VERTICES)]


class NewZone(Schema):
    name: Name
    kind: Literal["search", "staging", "no_fly", "scrub", "forest", "roofs"]
    """The last three are cover, which hides the ground from above."""
    form: Literal["polygon", "line", "point"] = "polygon"
    outline: Ring
    holes: list[Ring] = Field(default_factory=list, max_length=200)

    @property
    def shape(self) -> Shape:
        holes = tuple(map(tuple, self.holes))
        return Shape(
            name=self.name,
            kind=self.form,
            vertices=tuple(self.outline),
            holes=holes,
            no_fly=self.kind == "no_fly",
        )

    @model_validator(mode="after")
    def _is_a_shape(self) -> "NewZone":
        if self.shape.kind != "polygon" and self.kind not in ("search", "no_fly"):
            raise ValueError(f"a {self.kind} zone is an area")
        return self


class ZoneRow(NewZone):
    id: str


def zone_rows(session: Reading, incident_id: str) -> list[ZoneRow]:
    zones = session.scalars(select(Zone).where(Zone.incident_id == incident_id).order_by(Zone.name))
    return [ZoneRow.model_validate(zone) for zone in zones]


def staging_test(session: Reading, incident_id: str) -> Callable[[float, float], bool]:
    """A function of latitude and longitude that says whether a point is in a staging zone."""
    outlines = session.scalars(
        select(Zone.outline).where(Zone.incident_id == incident_id, Zone.kind == "staging")
    ).all()
    if not outlines:
        return lambda lat, lon: False
    import shapely

    from sweep_core.geo.geodesy import to_local

    origin = outlines[0][0][::-1]
    polygons = [
        shapely.Polygon([to_local(lat, lon, *origin) for lon, lat in outline]) for outline in outlines
    ]
    return lambda lat, lon: bool(shapely.contains_xy(polygons, *to_local(lat, lon, *origin)).any())
