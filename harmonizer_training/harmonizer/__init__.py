"""The network that makes pasted people look as if they belong in their frame."""
