"""One search each, with its zones, log, report and archive."""
