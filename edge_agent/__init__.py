"""Searches frames, live or recorded, and delivers what it finds."""
