"""Stores what agents deliver."""
