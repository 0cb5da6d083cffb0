"""Which files are pictures, by the ends of their names."""


def _dotted(ends: str) -> set[str]:
    return {f".{end}" for end in ends.split()}


PHOTO_SUFFIXES = _dotted("jpg jpeg jpe jfif mpo rjpg rjpeg png tif tiff bmp webp")
VIDEO_SUFFIXES = _dotted("mp4 mov m4v 3gp mkv avi ts mts m2ts webm mpg mpeg flv wmv")
UNREADABLE_SUFFIXES = _dotted(
    "dng raw arw cr2 cr3 gpr nef orf raf rw2 heic heif avif gif jp2 jxl h264 h265 hevc insv mxf seq"
)
