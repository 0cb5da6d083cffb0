"""Takes deliveries over MAVLink."""
