"""A reviewer's corrections to which sightings make a hit."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import update

from gcs_server.access.roles import User
from gcs_server.errors import Conflict
from gcs_server.hits.listing import HitRow
from gcs_server.hits.review import add_verdict, current_hit
from gcs_server.hits.states import DISMISSALS
from gcs_server.hits.summary import new_hit, summarise
from gcs_server.incidents.log import entries, record_on_hit
from gcs_server.storage.database import Database
from gcs_server.storage.tables import LogEntry, Sighting


@dataclass(frozen=True)
class Regrouping:
    database: Database

    def merge(self, hit_id: str, other_id: str, by: User) -> HitRow:
        """The other hit becomes part of this one, with its notes, which a team will need."""
        with self.database.write() as session:
            hit, other = current_hit(session, hit_id), current_hit(session, other_id)
            if hit is other or hit.incident_id != other.incident_id:
                raise Conflict("a hit can be merged only with another of the same incident")
            if other.stage or other.outcome:
                raise Conflict(f"{other.name} has been given to a team: merge into it instead")
            if other.verdict == "person" and hit.verdict in DISMISSALS:
                raise Conflict(
                    f"{other.name} is a person and {hit.name} is dismissed: change a verdict first"
                )
            both = Sighting.hit_id.in_([hit.id, other.id])
            session.execute(update(Sighting).where(both).values(hit_id=hit.id, pinned=True))
            other.merged_into = hit.id
            summarise(session, hit.incident_id, [hit, other])
            record_on_hit(session, hit, by, "merge", f"merged {other.name} into {hit.name}")
            for note in reversed(entries(session, LogEntry.hit_id == other.id, LogEntry.action == "note")):
                record_on_hit(session, hit, by, "note", f"carried over: {note.actor} {note.text}")
            if other.verdict == "person" and hit.verdict != "person":
                add_verdict(session, hit, "person", by, hit.review_change)
            return HitRow.model_validate(hit)

    def split(self, hit_id: str, sighting_ids: Sequence[str], by: User) -> HitRow:
        """Returns the new hit, which waits for review."""
        with self.database.write() as session:
            hit = current_hit(session, hit_id)
            leaving = {session.find(Sighting, sighting_id, hit.incident_id) for sighting_id in sighting_ids}
            if any(one.hit_id != hit.id for one in leaving) or not 0 < len(leaving) < hit.sightings:
                raise Conflict(f"choose some, but not all, of the sightings of {hit.name}")
            new = new_hit(session, hit.incident_id)
            session.execute(update(Sighting).where(Sighting.hit_id == hit.id).values(pinned=True))
            for sighting in leaving:
                sighting.hit_id = new.id
            summarise(session, hit.incident_id, [hit, new])
            for either in (hit, new):
                record_on_hit(session, either, by, "split", f"split {new.name} from {hit.name}")
            return HitRow.model_validate(new)
