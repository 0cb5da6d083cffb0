"""Sends the outbox, abridged, over a thin MAVLink radio."""

from edge_agent.delivery.radio.sender import RadioSender

__all__ = ["RadioSender"]
