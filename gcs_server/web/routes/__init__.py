"""The routes under , one module a subject."""
