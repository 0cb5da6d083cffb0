"""Training images made by laying cut-out people on debris and terrain."""
