"""Measuring a bundle on labelled images."""
