"""From an area on the map to missions that search it."""
