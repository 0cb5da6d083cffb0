"""Adding and removing zones, which ranks the hits in them again."""

from dataclasses import dataclass

from sqlalchemy import select

from gcs_server.access.roles import User
from gcs_server.hits.summary import summarise
from gcs_server.incidents.log import record
from gcs_server.incidents.zones import NewZone, ZoneRow, staging_test
from gcs_server.storage.database import Database, Writing
from gcs_server.storage.tables import Hit, Incident, Zone
from sweep_core.records.base import random_id


@dataclass(frozen=True)
class Zoning:
    database: Database

    def add(self, incident_id: str, new: NewZone, by: User) -> ZoneRow:
        with self.database.write() as session:
            session.find(Incident, incident_id)
            session.add(zone := Zone(id=random_id(), incident_id=incident_id, **new.model_dump()))
            record(session, incident_id, by, "zone", f"drew the {zone.kind} zone {zone.name}")
            _rank_again(session, incident_id)
            return ZoneRow.model_validate(zone)

    def remove(self, zone_id: str, by: User) -> None:
        with self.database.write() as session:
            session.delete(zone := session.find(Zone, zone_id))
            record(session, zone.incident_id, by, "zone", f"removed the {zone.kind} zone {zone.name}")
            _rank_again(session, zone.incident_id)


def _rank_again(session: Writing, incident_id: str) -> None:
    in_staging = staging_test(session, incident_id)
    hits = session.scalars(select(Hit).where(Hit.incident_id == incident_id, Hit.merged_into.is_(None)))
    crossed = [
        hit
        for hit in hits
        if hit.lat is not None and hit.lon is not None and in_staging(hit.lat, hit.lon) != hit.staged
    ]
    summarise(session, incident_id, crossed)
