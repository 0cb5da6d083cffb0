"""Which incident something from an aircraft belongs to."""

from datetime import datetime

from gcs_server.incidents.incidents import current_real_incident
from gcs_server.storage.database import Writing
from gcs_server.storage.tables import Aircraft, Incident


class Attribution:
    """An agent stamps what it sees with the incident that it last heard of, which may be out of date."""

    def __init__(self, session: Writing, aircraft: Aircraft, stamp_id: str | None) -> None:
        self._session, self._aircraft = session, aircraft
        self._stamp = session.get(Incident, stamp_id) if stamp_id else None
        assigned = session.get(Incident, aircraft.incident_id) if aircraft.incident_id else None
        self.current = assigned if assigned and not assigned.closed_at else current_real_incident(session)
        if not aircraft.local and self.current is not assigned:
            aircraft.incident_id = self.current.id
            aircraft.reassigned_at = assigned.closed_at if assigned else None

    def incident_id(self, time: datetime | None = None) -> str:
        """`time` is when it was seen, if that can be trusted. No clock moves anything into an exercise."""
        stamp, current, since = self._stamp, self.current, self._aircraft.reassigned_at
        if self._aircraft.local:  # A scan is for the incident of its token, or else the newest real one.
            return self._aircraft.incident_id or current.id
        if stamp:
            # With no time to go by, a real sighting lost in an exercise is the worse mistake.
            seen_since = since is not None and (time > since if time else stamp.exercise)
            return current.id if seen_since and not current.exercise else stamp.id
        if current.exercise and since and (time is None or time < since):
            return current_real_incident(self._session).id
        return current.id
