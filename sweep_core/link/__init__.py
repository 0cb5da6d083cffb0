"""MAVLink transport and the wire format."""
