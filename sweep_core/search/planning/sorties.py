"""Cutting one long search path into flights that each get home on one battery."""

import math
from dataclasses import dataclass

import numpy as np

from sweep_core.errors import InputError
from sweep_core.geo.geodesy import Floats
from sweep_core.search.planning.airspace import Airspace
from sweep_core.search.planning.heights import Heights

MAX_SORTIES = 500
_MAX_WAYPOINTS = 600  # Autopilots hold about 700 items.
_CLIMB_M_S, _DESCENT_M_S = 2.5, 1.5
_BRAKING_M_S2 = 2.5
_LEAST_SEARCH_S = 20.0


@dataclass(frozen=True)
class Flight:
    """Rows of east, north and altitude. Each part starts where the one before it ends."""

    outward: Floats
    search: Floats
    homeward: Floats
    home_ground_m: float
    duration_s: float


class Splitter:
    """With no `home`, each flight takes off under the start of its own part of the path."""

    def __init__(
        self, path: Floats, home: Floats | None, airspace: Airspace, heights: Heights, speed_m_s: float
    ) -> None:
        self._path = np.asfortranarray(path)  # Interpolating would otherwise copy each column, every time.
        self._home, self._airspace, self._heights = home, airspace, heights
        self._speed_m_s = speed_m_s
        self._times_s = np.concatenate([[0], np.cumsum(self._legs_s(path))])

    def whole(self) -> Flight:
        return self._flight(self._outward(0), self._search(0, self._times_s[-1]))

    def split(self, endurance_s: float, aircraft: int) -> list[Flight]:
        flights = self._longest_flights(endurance_s, MAX_SORTIES)
        if isinstance(flights, str):
            raise InputError(flights)
        if aircraft > 1:
            # Shorten the flights until every aircraft has as many, so that they finish together.
            wanted = math.ceil(len(flights) / aircraft) * aircraft
            short_s, enough_s = self._times_s[-1] / wanted, max(flight.duration_s for flight in flights)
            while enough_s - short_s > 0.02 * enough_s:
                tried_s = (short_s + enough_s) / 2
                if isinstance(shorter := self._longest_flights(tried_s, wanted), str):
                    short_s = tried_s
                else:
                    flights, enough_s = shorter, tried_s
        return flights

    def _longest_flights(self, endurance_s: float, most: int) -> list[Flight] | str:
        """The flights, or why the search cannot be done in so many."""
        flights: list[Flight] = []
        start_s, total_s = 0.0, self._times_s[-1]
        while not flights or start_s < total_s:
            if len(flights) == most:
                return f"the search needs more than {most} sorties: plan a smaller area"
            outward = self._outward(start_s)
            home = outward[0, :2]
            ends_s = np.linspace(start_s, min(start_s + endurance_s, total_s), 400)
            # A straight way home is a first guess, and each overrun corrects it.
            homeward_s = np.hypot(*(self._at(ends_s)[:, :2] - home).T) / self._speed_m_s
            guesses_s = ends_s - start_s + homeward_s + homeward_s[0]
            last = len(ends_s) - 1
            while True:
                if ends_s[last] < min(start_s + _LEAST_SEARCH_S, total_s):
                    distance_km = math.dist(outward[-1, :2], home) / 1000
                    return (
                        f"{endurance_s / 60:.3g} minutes is not enough to search {distance_km:.1f} km from "
                        "take-off and return: take off nearer, or give a longer endurance"
                    )
                search = self._search(start_s, ends_s[last])
                if len(outward) + len(search) >= _MAX_WAYPOINTS:  # No need to work out its way home.
                    last = int(last * 0.9)
                    continue
                flight = self._flight(outward, search)
                if len(flight.outward) + len(flight.search) + len(flight.homeward) > _MAX_WAYPOINTS:
                    last = int(last * 0.9)
                elif (over_s := flight.duration_s - endurance_s) > 0:
                    last = int(np.flatnonzero(guesses_s[:last] <= guesses_s[last] - over_s).max(initial=0))
                else:
                    break
            flights.append(flight)
            start_s = ends_s[last]
        return flights

    def _outward(self, start_s: float) -> Floats:
        (first,) = self._at(np.array([start_s]))
        home = first[:2] if self._home is None else self._home
        outward = self._heights.follow(self._airspace.route(home, first[:2]))
        outward[-1] = first
        return outward

    def _search(self, start_s: float, end_s: float) -> Floats:
        first, last = self._at(np.array([start_s, end_s]))
        between = slice(
            np.searchsorted(self._times_s, start_s, "right"), np.searchsorted(self._times_s, end_s)
        )
        return np.vstack([first, self._path[between], last])

    def _flight(self, outward: Floats, search: Floats) -> Flight:
        home = outward[0, :2]
        homeward = self._heights.follow(self._airspace.route(search[-1, :2], home))
        homeward[0] = search[-1]
        ground_m = float(self._heights.ground_m(home[None])[0])
        on_ground = np.append(home, ground_m)
        duration_s = self._legs_s(np.vstack([on_ground, outward, search, homeward, on_ground])).sum()
        return Flight(outward, search, homeward, ground_m, float(duration_s))

    def _at(self, times_s: Floats) -> Floats:
        return np.column_stack([np.interp(times_s, self._times_s, axis) for axis in self._path.T])

    def _legs_s(self, path: Floats) -> Floats:
        east_m, north_m, up_m = np.diff(path, axis=0).T
        level = east_m + 1j * north_m
        steady_s = np.maximum(
            np.abs(level) / self._speed_m_s, np.maximum(up_m / _CLIMB_M_S, -up_m / _DESCENT_M_S)
        )
        # A right angle or more costs a full stop.
        turns = np.minimum(np.abs(np.angle(level * np.roll(level, 1).conj())) / (math.pi / 2), 1)
        turns[:1] = 1
        return np.asarray(steady_s + turns * (steady_s > 0) * self._speed_m_s / _BRAKING_M_S2)
