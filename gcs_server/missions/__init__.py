"""Search plans, and how much of each area has been seen."""
