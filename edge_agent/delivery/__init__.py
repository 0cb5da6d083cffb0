"""The outbox and the links that empty it."""
