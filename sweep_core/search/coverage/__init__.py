"""How well the surface of an area has been seen, and what is left to fly."""
