"""The aircraft that report to this station."""
