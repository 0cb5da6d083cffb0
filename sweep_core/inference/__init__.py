"""Bundles, backends and tiling."""
