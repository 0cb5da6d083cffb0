"""Bundles from trained networks and from other programs' model files."""
