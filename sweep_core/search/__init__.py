"""Merging, coverage and planning."""
