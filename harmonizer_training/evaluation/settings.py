"""What an evaluation is told. Importable without torch."""

from pathlib import Path

from pydantic import Field

from harmonizer_training.detector.settings import Settings


class EvaluationSettings(Settings):
    model: str
    """A bundle's name or folder."""
    sets: list[Path] = Field(min_length=1)
    """Their val splits choose the threshold, and their test splits give the figures."""
    empty: list[Path] = Field(default_factory=list)
    """Photos that show nobody, as files, folders or patterns. Every box on them is a false alarm."""
    test: bool = True
    """Off, the test splits stay unseen."""
    three_fold: bool = False
    save: bool = True
    """Write the threshold and the figures into the bundle, unless it is one that ships."""
    min_score: float = Field(0.01, gt=0, lt=1)
    scale: float = Field(1.0, ge=0.05, le=8)
    backend: str = "auto"
    seed: int = Field(0, ge=0)
