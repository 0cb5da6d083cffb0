"""The suffixes that the live agent watches for."""

from sweep_core.formats.pictures.suffixes import PHOTO_SUFFIXES, VIDEO_SUFFIXES

__all__ = ["PHOTO_SUFFIXES", "VIDEO_SUFFIXES"]
