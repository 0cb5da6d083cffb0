"""Folders of images with person boxes."""
