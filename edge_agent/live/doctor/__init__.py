"""Checks, before a flight, each part that the agent needs."""
