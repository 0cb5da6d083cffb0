"""Flying an aircraft through the radio, only ever on an operator's order."""
