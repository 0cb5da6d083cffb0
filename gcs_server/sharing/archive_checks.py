"""Holds an archive's rows to the rules that this station's own rows met on their way in."""

from types import SimpleNamespace
from typing import Any

from pydantic import TypeAdapter

from gcs_server.hits.listing import HitRow, PictureRow
from gcs_server.hits.states import Verdict
from gcs_server.hits.summary import EVIDENCE, as_merging_hit
from gcs_server.imagery.projection import is_mappable
from gcs_server.incidents.zones import ZoneRow
from gcs_server.missions.plans import STORED_PLAN
from gcs_server.storage import tables
from sweep_core.records.base import Box
from sweep_core.records.camera import Camera
from sweep_core.records.footprint import Footprint
from sweep_core.records.pose import Pose
from sweep_core.records.sighting import Sighting

_VERDICT: TypeAdapter[Verdict] = TypeAdapter(Verdict)
_BOX: TypeAdapter[Box] = TypeAdapter(Box)
_CORNERS = TypeAdapter(
    tuple[tuple[float, float], tuple[float, float], tuple[float, float], tuple[float, float]]
)


def check_row(table: type[tables.Table], row: dict[str, Any]) -> None:
    """Raises ValueError. One bad row let in would fail every later read or delivery near it."""
    fields = SimpleNamespace(**row)
    match table:
        case tables.Hit:
            HitRow.model_validate(fields)
            hit = as_merging_hit(tables.Hit(**row))
            if (row["cell"] is not None and not hit.evidence) or bool(row["radius_m"]) != bool(hit.position):
                raise ValueError(f"the hit {row['name']} is incomplete")
        case tables.Zone:
            ZoneRow.model_validate(fields)
        case tables.Plan:
            STORED_PLAN.validate_json(row["plan"])
        case tables.Review:
            _VERDICT.validate_python(row["verdict"])
        case tables.Sighting:
            if {
                Sighting.model_validate_json(row["record"]).id,
                EVIDENCE.validate_json(row["evidence"]).sighting_id,
            } != {row["id"]}:
                raise ValueError(f"the sighting {row['id']} holds another's record")
        case tables.Look:
            _BOX.validate_python(row["box"])
        case tables.Picture:
            PictureRow.model_validate(fields)
        case tables.Footprint:
            Footprint.model_validate_json(row["record"])
        case tables.Keyframe if row["corners"] or row["south"] is not None:
            _CORNERS.validate_python(row["corners"])
            Pose.model_validate_json(row["pose"] or "")
            if not is_mappable(Camera.model_validate_json(row["camera"] or ""), row["corners"]):
                raise ValueError(f"the frame {row['frame_id']} cannot lie where its corners say")
