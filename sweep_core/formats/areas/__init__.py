"""Search areas, no-fly zones and lines from KML, KMZ, GPX and GeoJSON."""
