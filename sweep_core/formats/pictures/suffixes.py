"""Which files are pictures, by the ends of their names."""

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".rjpg", ".rjpeg", ".png", ".tif", ".tiff", ".bmp", ".webp"}
VIDEO_SUFFIXES = {
    ".mp4",
    ".mov",
    ".m4v",
    ".mkv",
    ".avi",
    ".ts",
    ".mts",
    ".m2ts",
    ".webm",
    ".mpg",
    ".flv",
    ".wmv",
}
UNREADABLE_SUFFIXES = {
    ".dng",
    ".raw",
    ".arw",
    ".cr2",
    ".cr3",
    ".nef",
    ".heic",
    ".heif",
    ".avif",
    ".h264",
    ".insv",
}
