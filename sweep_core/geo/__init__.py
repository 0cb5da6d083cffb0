"""Cameras, rays, datums and terrain."""
