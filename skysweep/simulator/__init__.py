"""A generated disaster site, and an aircraft with a camera and a radio to search it."""
