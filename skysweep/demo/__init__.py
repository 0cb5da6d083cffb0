"""Station, simulated aircraft and agent together."""
