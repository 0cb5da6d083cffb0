"""Every training stage from one file."""
