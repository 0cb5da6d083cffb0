"""Makes the detector: composites, harmonizer, training, evaluation and export."""
