"""Coarse coverage for the radio: only footprints that add ground, each cut to four corners."""

from collections import deque

import numpy as np
import shapely

from edge_agent.delivery.outbox import Item, Outbox
from edge_agent.delivery.radio.attempts import Attempts, Offer, Turn
from sweep_core.geo.geodesy import from_local, to_local
from sweep_core.link.abridged import CORNER_REACH_M, FOOTPRINT_CORNERS, FOOTPRINTS_PER_REPORT, pack_footprints
from sweep_core.link.wire import Report, Topic
from sweep_core.records.footprint import Footprint

NEW_GROUND_SHARE = 0.3
BETTER_BY = 0.15
REMEMBERED = 8
IN_FLIGHT = 8
EXAMINED_PER_TURN = 32


class Coverage:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._seen_changes = -1
        self._chosen: dict[Item, tuple[Footprint, Attempts]] = {}
        self._recent: deque[tuple[str | None, Footprint]] = deque(maxlen=REMEMBERED)

    def next_report(self, turn: Turn) -> Offer | None:
        self._choose_more()
        due = [item for item, (_, attempts) in self._chosen.items() if attempts.is_due(turn)]
        items = [item for item in due if item.incident_id == due[0].incident_id][:FOOTPRINTS_PER_REPORT]
        if not items:
            return None
        for item in items:
            self._chosen[item][1].note(turn)
        content = pack_footprints([self._chosen[item][0] for item in items])
        return Offer(Report(Topic.FOOTPRINTS, content, items[0].incident_id), tuple(items))

    def start_afresh(self) -> None:
        for _, attempts in self._chosen.values():
            attempts.forget()

    def _choose_more(self) -> None:
        if self._seen_changes == self._outbox.changes:
            return
        self._seen_changes = self._outbox.changes
        waiting = self._outbox.waiting_for_radio("footprint", "oldest", IN_FLIGHT + EXAMINED_PER_TURN)
        self._chosen = {item: self._chosen[item] for item in waiting if item in self._chosen}
        passed_over = []
        for item in waiting:
            if len(self._chosen) >= IN_FLIGHT:
                break
            if item not in self._chosen and isinstance(footprint := self._outbox.load(item), Footprint):
                if self._adds_ground(footprint, item.incident_id) and (coarse := coarsened(footprint)):
                    self._chosen[item] = (coarse, Attempts())
                    self._recent.append((item.incident_id, coarse))
                else:
                    passed_over.append(item)
        if passed_over:
            self._outbox.radioed(passed_over)

    def _adds_ground(self, footprint: Footprint, incident_id: str | None) -> bool:
        new = whole = _ground(footprint, footprint)
        for earlier_incident_id, earlier in self._recent:
            as_good = (
                earlier.quality >= footprint.quality - BETTER_BY
                and earlier.ground_sample_m <= footprint.ground_sample_m * 1.5
            )
            if as_good and earlier_incident_id == incident_id:
                new = new.difference(_ground(earlier, footprint))
        return bool(new.area > NEW_GROUND_SHARE * whole.area)


def coarsened(footprint: Footprint) -> Footprint | None:
    """The footprint with four corners that lie inside its outline, or None where no useful four do."""
    reach_m = CORNER_REACH_M - 1
    ground = _ground(footprint, footprint).intersection(shapely.box(-reach_m, -reach_m, reach_m, reach_m))
    if ground.area == 0:
        return None
    corners = shapely.get_coordinates(ground.convex_hull)[:-1]
    while len(corners) > FOOTPRINT_CORNERS:  # Drops the corner that spans the least ground.
        before, after = np.roll(corners, 1, axis=0) - corners, np.roll(corners, -1, axis=0) - corners
        corners = np.delete(
            corners, np.abs(before[:, 0] * after[:, 1] - before[:, 1] * after[:, 0]).argmin(), 0
        )
    if len(corners) < FOOTPRINT_CORNERS:
        corners = np.vstack([corners, (corners[-1] + corners[0]) / 2])
    centre = corners.mean(axis=0)
    for scale in (0.999, 0.98, 0.95, 0.9, 0.8, 0.7, 0.5):
        inner = centre + (corners - centre) * scale
        if ground.contains(shapely.Polygon(inner)):
            lats, lons = from_local(inner[:, 0], inner[:, 1], footprint.pose.lat, footprint.pose.lon)
            return footprint.model_copy(
                update={"outline": tuple(zip(lons.tolist(), lats.tolist(), strict=True))}
            )
    return None


def _ground(footprint: Footprint, origin: Footprint) -> shapely.geometry.base.BaseGeometry:
    """The outline in metres from the place where `origin` was taken."""
    lons, lats = zip(*footprint.outline, strict=True)
    return shapely.Polygon(np.column_stack(to_local(lats, lons, origin.pose.lat, origin.pose.lon))).buffer(0)
