"""Possible people: listing, review and dispatch."""
