"""The ground station: API, storage and dashboard."""
