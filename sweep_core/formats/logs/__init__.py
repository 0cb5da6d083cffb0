"""Flight logs and subtitles, read into tracks."""
