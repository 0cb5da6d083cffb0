"""The `[station]` table of an agent's config: how to reach the station and prove who is who."""

from pydantic import BaseModel, ConfigDict, SecretStr

from sweep_core.records.base import Id


class StationCredentials(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    url: str | None = None
    """None where the only link is the radio."""
    aircraft_id: Id
    token: SecretStr
    link_key: SecretStr
    """32 bytes in hex, which seal MAVLink payloads."""
    certificate: str | None = None
    """The station's own certificate in PEM, the only one trusted for `https`."""
    bundle_key: str | None = None
    """The Ed25519 public key, in hex, that verifies bundles from the station."""
    incident_id: Id | None = None
    """What the aircraft flies for until the station says otherwise."""
