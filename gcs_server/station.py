"""The station's storage and rules, with no network. The web API and the radio both work through it."""

from pathlib import Path

from gcs_server.access.roles import User
from gcs_server.administration import Administration
from gcs_server.flying.flights import Flights
from gcs_server.hits.dispatch import Dispatch
from gcs_server.hits.listing import Hits
from gcs_server.hits.regrouping import Regrouping
from gcs_server.hits.review import Reviews
from gcs_server.imagery.base_maps import BaseMaps
from gcs_server.imagery.ground import GroundTiles
from gcs_server.imagery.keyframes import Keyframes
from gcs_server.imagery.purge import purge_pictures
from gcs_server.incidents.feed import Feed
from gcs_server.incidents.incidents import Incidents
from gcs_server.incidents.zoning import Zoning
from gcs_server.ingest.intake import Intake
from gcs_server.ingest.terrain import LateTerrain
from gcs_server.missions.coverage import Coverages
from gcs_server.missions.plans import Plans
from gcs_server.storage.files import shortage
from gcs_server.uploads.jobs import Uploads
from sweep_core.records.delivery import Delivery, Receipt


class Station(Administration):
    def __init__(self, folder: Path, database_url: str | None = None) -> None:
        super().__init__(folder, database_url)
        folder, database = self.folder, self.database
        self.incidents = Incidents(database)
        self.terrain = LateTerrain(database)
        self.zoning = Zoning(database)
        self.feed = Feed(self.incidents)
        self.hits = Hits(database)
        self.reviews = Reviews(database)
        self.regrouping = Regrouping(database)
        self.dispatch = Dispatch(database)
        self.keyframes = Keyframes(database, folder / "keyframes")
        self.ground = GroundTiles(self.keyframes)
        self.coverages = Coverages(database)
        self.plans = Plans(database, self.coverages)
        self.flights = Flights(self.plans, self.fleet)
        self.maps = BaseMaps(database, folder / "maps")
        self.uploads = Uploads(self.fleet, folder / "uploads")
        self.intake = Intake(database, self.keyframes, self.terrain)
        self.feed.alarms.append(lambda: shortage(folder))
        database.signals.subscribe("purge", lambda _: self.ground.forget())

    def __exit__(self, *_: object) -> None:
        self.intake.close()
        super().__exit__()

    def ingest(self, aircraft_id: str, delivery: Delivery) -> Receipt:
        """Returns only once the delivery is on disk."""
        return self.intake.store(aircraft_id, delivery)

    def purge_pictures(self, incident_id: str, by: User) -> None:
        for upload in self.uploads.of(incident_id):
            self.uploads.remove(upload.id, by)
        purge_pictures(self.keyframes, incident_id, by)
        self.database.signals.publish("purge")
