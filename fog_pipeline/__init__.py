"""Haze gate, depth and motion in fog: arrays in, arrays out."""
