from fastapi import APIRouter
from pydantic import Field

from gcs_server.errors import Forbidden
from gcs_server.hits.dispatch import TeamRow
from gcs_server.hits.listing import HitRow
from gcs_server.hits.states import Outcome, Stage
from gcs_server.schema import Name, Note, Schema
from gcs_server.web.dependencies import MayReport, MayReview, TheStation
from sweep_core.records.base import Id, Latitude, Longitude

router = APIRouter(tags=["dispatch"])


class NewTeam(Schema):
    name: Name


class Place(Schema):
    lat: Latitude
    lon: Longitude


class Assignment(Schema):
    team_id: Id | None


class Progress(Schema):
    stage: Stage
    outcome: Outcome | None = None
    waited_s: float | None = Field(None, ge=0, le=1e9, description="How long ago the team made the report.")


class NewNote(Schema):
    text: Note


@router.post("/incidents/{incident_id}/teams")
def add_team(incident_id: Id, body: NewTeam, station: TheStation, user: MayReview) -> TeamRow:
    return station.dispatch.add_team(incident_id, body.name, user)


@router.put("/teams/{team_id}/position", status_code=204)
def locate_team(team_id: Id, body: Place, station: TheStation, user: MayReport) -> None:
    if user.role == "team" and user.team_id != team_id:
        raise Forbidden("a team reports only its own position")
    station.dispatch.locate_team(team_id, body.lat, body.lon)


@router.put("/hits/{hit_id}/team")
def assign(hit_id: Id, body: Assignment, station: TheStation, user: MayReview) -> HitRow:
    return station.dispatch.assign(hit_id, body.team_id, user)


@router.put("/hits/{hit_id}/progress")
def report(hit_id: Id, body: Progress, station: TheStation, user: MayReport) -> HitRow:
    return station.dispatch.report(hit_id, body.stage, body.outcome, user, body.waited_s or 0)


@router.post("/hits/{hit_id}/notes")
def note(hit_id: Id, body: NewNote, station: TheStation, user: MayReport) -> HitRow:
    return station.dispatch.note(hit_id, body.text, user)
