"""Adding aircraft, knowing them again, and what each last said of itself."""

import secrets
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import SecretStr
from sqlalchemy import bindparam, select

from gcs_server.access.certificate import station_certificate
from gcs_server.access.roles import CONSOLE, User
from gcs_server.access.tokens import new_token, token_hash
from gcs_server.errors import Conflict, NotFound, NotSignedIn
from gcs_server.incidents.incidents import unclosed_incident
from gcs_server.incidents.log import record
from gcs_server.schema import Name, Schema
from gcs_server.storage.database import Database, Reading, Writing
from gcs_server.storage.tables import Aircraft, now
from sweep_core.link.credentials import StationCredentials
from sweep_core.records.base import Id, random_id
from sweep_core.records.status import AgentStatus

_IN_SERVICE = Aircraft.revoked_at.is_(None)
IN_FLEET = _IN_SERVICE, ~Aircraft.local


class NewAircraft(Schema):
    name: Name
    incident_id: Id | None = None


class AircraftRow(Schema):
    id: str
    name: str
    incident_id: str | None
    heard_at: datetime | None
    status: AgentStatus | None
    status_at: datetime | None
    """When the status arrived, by the station's clock."""


_FLEET = (
    select(*(Aircraft.__table__.c[name] for name in AircraftRow.model_fields))
    .where(*IN_FLEET)
    .order_by(Aircraft.name)
)
_WITH_TOKEN = select(Aircraft.id).where(Aircraft.token_hash == bindparam("hashed"), _IN_SERVICE)


@dataclass(frozen=True)
class Fleet:
    database: Database
    folder: Path

    def add(
        self, name: str, url: str | None, incident_id: str | None = None, by: User = CONSOLE
    ) -> StationCredentials:
        with self.database.write() as session:
            if any(row.name.casefold() == name.casefold() for row in aircraft_rows(session)):
                raise Conflict(f"the name {name} is taken: revoke that aircraft first")
            if incident_id:
                unclosed_incident(session, incident_id)
            aircraft = _new_aircraft(name, token := new_token())
            aircraft.incident_id = incident_id
            session.add(aircraft)
            record(session, None, by, "aircraft", f"added the aircraft {name}")
        return self._credentials(aircraft, token, url)

    def local_credentials(self, url: str, incident_id: str | None = None) -> StationCredentials:
        """For scans on this computer. They outlast a restart, so that a running scan does too."""
        with self.database.write() as session:
            token = session.lasting_setting(f"local_token{incident_id or ''}", new_token)
            if not (
                aircraft := session.scalar(select(Aircraft).where(Aircraft.token_hash == token_hash(token)))
            ):
                session.add(
                    aircraft := _new_aircraft("Upload" if incident_id else "Scan at the station", token)
                )
                aircraft.local, aircraft.incident_id = True, incident_id
        return self._credentials(aircraft, token, url)

    def _credentials(self, aircraft: Aircraft, token: str, url: str | None) -> StationCredentials:
        with self.database.write() as session:
            signing_key = bundle_signing_key(session)
            certificate = station_certificate(self.folder)
        return StationCredentials(
            url=url,
            aircraft_id=aircraft.id,
            token=SecretStr(token),
            link_key=SecretStr(aircraft.link_key),
            certificate=certificate.pem,
            bundle_key=signing_key.public_key().public_bytes_raw().hex(),
            incident_id=aircraft.incident_id,
        )

    def id_of(self, token: str) -> str:
        with self.database.read() as session:
            if found := session.scalar(_WITH_TOKEN, {"hashed": token_hash(token)}):
                return found
        raise NotSignedIn(
            "this station does not know the agent's token: make one with `skysweep aircraft add`"
        )

    def link_key(self, aircraft_id: str) -> bytes | None:
        with self.database.read() as session:
            key = session.scalar(select(Aircraft.link_key).where(Aircraft.id == aircraft_id, _IN_SERVICE))
        return bytes.fromhex(key) if key else None

    def all(self) -> list[AircraftRow]:
        with self.database.read() as session:
            return aircraft_rows(session)

    def named(self, name: str) -> str:
        """The aircraft's id."""
        ids = {row.name.casefold(): row.id for row in self.all()}
        if name.casefold() not in ids:
            raise NotFound(f"there is no aircraft called {name}: see `skysweep aircraft list`")
        return ids[name.casefold()]

    def assign(self, aircraft_id: str, incident_id: str, by: User) -> None:
        with self.database.write() as session:
            aircraft = _in_fleet(session, aircraft_id)
            aircraft.incident_id, aircraft.reassigned_at = unclosed_incident(session, incident_id).id, now()
            record(session, incident_id, by, "aircraft", f"moved {aircraft.name} to this incident")

    def revoke(self, aircraft_id: str, by: User = CONSOLE) -> None:
        with self.database.write() as session:
            aircraft = _in_fleet(session, aircraft_id)
            aircraft.revoked_at = now()
            record(session, None, by, "aircraft", f"revoked the aircraft {aircraft.name}")
        self.database.signals.publish("revoked")


def _in_fleet(session: Reading, aircraft_id: str) -> Aircraft:
    if not (aircraft := session.scalar(select(Aircraft).where(Aircraft.id == aircraft_id, *IN_FLEET))):
        raise NotFound("there is no such aircraft")
    return aircraft


def aircraft_rows(session: Reading) -> list[AircraftRow]:
    return [
        AircraftRow(
            id=aircraft_id,
            name=name,
            incident_id=incident_id,
            heard_at=heard_at,
            status=_status(status) if status else None,
            status_at=status_at,
        )
        for aircraft_id, name, incident_id, heard_at, status, status_at in session.rows(_FLEET)
    ]


@lru_cache(maxsize=512)
def _status(text: str) -> AgentStatus:
    """The feed reads each many times before the next arrives."""
    return AgentStatus.model_validate_json(text)


def bundle_signing_key(session: Writing) -> Ed25519PrivateKey:
    seed = session.lasting_setting("bundle_signing_key", lambda: secrets.token_hex(32))
    return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(seed))


def _new_aircraft(name: str, token: str) -> Aircraft:
    return Aircraft(id=random_id(), name=name, token_hash=token_hash(token), link_key=secrets.token_hex(32))
