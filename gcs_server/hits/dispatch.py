"""Teams, and each one's way from assignment to outcome."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import bindparam, select

from gcs_server.access.roles import User
from gcs_server.errors import Conflict
from gcs_server.hits.listing import HitRow, visible_hit
from gcs_server.hits.review import current_hit
from gcs_server.hits.states import OUTCOMES, STAGES, Outcome, Stage
from gcs_server.hits.summary import requeue
from gcs_server.incidents.log import entries, record, record_on_hit
from gcs_server.schema import Schema
from gcs_server.storage.database import Database, Reading
from gcs_server.storage.tables import Hit, Incident, LogEntry, Team, now
from sweep_core.records.base import random_id

_TEAMS = select(Team.__table__).where(Team.incident_id == bindparam("incident_id")).order_by(Team.name)


class TeamRow(Schema):
    id: str
    name: str
    lat: float | None
    lon: float | None
    located_at: datetime | None


@dataclass(frozen=True)
class Dispatch:
    database: Database

    def add_team(self, incident_id: str, name: str, by: User) -> TeamRow:
        with self.database.write() as session:
            session.find(Incident, incident_id)
            if any(team.name.casefold() == name.casefold() for team in team_rows(session, incident_id)):
                raise Conflict(f"there is already a team called {name}")
            session.add(team := Team(id=random_id(), incident_id=incident_id, name=name))
            record(session, incident_id, by, "team", f"added the team {name}")
            return TeamRow.model_validate(team)

    def locate_team(self, team_id: str, lat: float, lon: float) -> None:
        with self.database.write() as session:
            team = session.find(Team, team_id)
            team.lat, team.lon, team.located_at = lat, lon, now()

    def assign(self, hit_id: str, team_id: str | None, by: User) -> HitRow:
        with self.database.write() as session:
            hit = current_hit(session, hit_id)
            team = session.find(Team, team_id) if team_id else None
            if team and team.incident_id != hit.incident_id:
                raise Conflict(f"{team.name} belongs to another incident")
            if team_id != hit.team_id or hit.outcome:
                hit.team_id, hit.stage, hit.outcome = team_id, "assigned" if team else None, None
                requeue(hit)
                deed = f"assigned {hit.name} to {team.name}" if team else f"took the team off {hit.name}"
                record_on_hit(session, hit, by, "assign", deed)
            return HitRow.model_validate(hit)

    def report(
        self, hit_id: str, stage: Stage, outcome: Outcome | None, by: User, waited_s: float = 0
    ) -> HitRow:
        """`waited_s` is how long it lay on a phone. A repeat changes nothing, so it may be sent again."""
        made_at = now() - timedelta(seconds=waited_s)
        with self.database.write() as session:
            hit = visible_hit(session, hit_id, by)
            if not hit.team_id:
                raise Conflict(f"no team is assigned to {hit.name}")
            if (stage, outcome) != (hit.stage, hit.outcome):
                said = f"reported on {hit.name}: {OUTCOMES[outcome] if outcome else STAGES[stage]}"
                if _overtaken(session, hit, stage, outcome, made_at):
                    record_on_hit(session, hit, by, "late", f"{said} (arrived late, so newer word stands)")
                else:
                    hit.stage, hit.outcome = stage, outcome
                    record_on_hit(session, hit, by, "progress", said)
            return HitRow.model_validate(hit)

    def note(self, hit_id: str, text: str, by: User) -> HitRow:
        with self.database.write() as session:
            hit = current_hit(session, visible_hit(session, hit_id, by).id)
            record_on_hit(session, hit, by, "note", f"noted on {hit.name}: {text}")
            return HitRow.model_validate(hit)


def _overtaken(session: Reading, hit: Hit, stage: Stage, outcome: Outcome | None, made_at: datetime) -> bool:
    """An old report must neither undo what came by radio since, nor end a search that was ordered anew."""
    since = {one.action for one in entries(session, LogEntry.hit_id == hit.id, LogEntry.time > made_at)}
    order = list(STAGES)
    further = not hit.outcome and (outcome or order.index(stage) > order.index(hit.stage or stage))
    return "assign" in since or ("progress" in since and not further)


def team_rows(session: Reading, incident_id: str) -> list[TeamRow]:
    return [TeamRow.model_validate(team) for team in session.rows(_TEAMS, incident_id=incident_id)]
