"""Readers and writers for other programs' files."""
