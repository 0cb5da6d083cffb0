"""Flights dropped on the page, and the scans that search them."""
