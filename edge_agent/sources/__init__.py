"""Recorded flights as streams of frames."""
