"""From a frame to its sightings."""
