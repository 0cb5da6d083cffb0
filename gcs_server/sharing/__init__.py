"""An incident, for other people and tools: exports, TAK, the handover report and the archive."""
