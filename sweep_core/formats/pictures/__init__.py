"""Finds and decodes photos and videos, with no thought for where they were taken."""
