"""Searching a recorded flight."""
