import numpy as np
import shapely
from support.plans import Map

from sweep_core.geo.terrain import Terrain
from sweep_core.records.mission import AltitudeFrame, Command, MissionItem
from sweep_core.search.planning.checks import flight_faults

MAP = Map()
HOME = (MAP.lat, MAP.lon, 1047.0)  # GPS and the terrain model disagree by 47 m.


def waypoint(east_m, north_m, alt_m=50, **fields):
    lat, lon = MAP.lat_lon(east_m, north_m)
    return MissionItem(**{"command": Command.WAYPOINT, "lat": lat, "lon": lon, "alt_m": alt_m} | fields)


ROUND_A_CORNER = [waypoint(0, 0, command=Command.TAKEOFF), waypoint(400, 0), waypoint(400, 400)]


def hill_at_200_200(height_m):
    north_m, east_m = np.mgrid[1112:-1112:220j, -767:767:150j]
    heights = 1000 + height_m * np.exp(-((east_m - 200) ** 2 + (north_m - 200) ** 2) / 70**2)
    return Terrain.from_grid(heights, 7.99, 46.49, 8.01, 46.51)


def test_a_zone_on_a_leg_or_on_the_straight_way_home_is_named():
    def faults(east_m, north_m):
        return flight_faults(
            ROUND_A_CORNER, HOME, 30, [MAP.shape(shapely.Point(east_m, north_m).buffer(10), name="Mast {}")]
        )

    assert faults(100, 300) == []
    assert faults(400, 200) == ["the leg to item 3 enters the no-fly zone 'Mast {}'"]
    assert faults(300, 100) == ["a return from the leg to item 3 would cross the no-fly zone 'Mast {}'"]


def test_a_hill_on_the_way_home_needs_a_return_height_that_clears_it():
    (fault,) = flight_faults(ROUND_A_CORNER, HOME, 30, terrain=hill_at_200_200(80))
    assert fault.startswith("a return from the leg to item 3 would come within 10 m of the ground")
    assert flight_faults(ROUND_A_CORNER, HOME, 95, terrain=hill_at_200_200(80)) == []
    assert flight_faults(ROUND_A_CORNER, HOME, 30, terrain=hill_at_200_200(35)) == []


def test_going_to_look_is_checked_from_where_the_aircraft_is():
    there, hill = [waypoint(400, 200, 1097, frame=AltitudeFrame.SEA_LEVEL)], hill_at_200_200(80)
    assert flight_faults(there, HOME, 100, terrain=hill, start=(*MAP.lat_lon(400, 0), 1097)) == []
    (fault,) = flight_faults(there, HOME, 100, terrain=hill, start=(*MAP.lat_lon(0, 200), 1097))
    assert fault == "the leg to item 1 comes within 10 m of the ground"


def test_unknown_terrain_and_far_places_are_faults():
    assert (
        "terrain is unknown"
        in flight_faults([waypoint(0, 0), waypoint(900, 0)], HOME, 30, terrain=hill_at_200_200(0))[0]
    )
    antipode = MissionItem(command=Command.WAYPOINT, lat=-MAP.lat, lon=MAP.lon - 180, alt_m=50)
    assert flight_faults([antipode], HOME, 30) == ["item 1 is more than 100 km from home"]
