"""Merging, coverage and planning."""

PERSON_LENGTH_M = 1.7
