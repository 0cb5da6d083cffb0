"""What the map is drawn from: the flight's own frames, and imported maps."""
