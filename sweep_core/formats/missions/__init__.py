"""Mission files for QGroundControl, Mission Planner, DJI Pilot 2 and Google Earth."""
