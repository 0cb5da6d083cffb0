"""What an evaluation is told. Importable without torch."""

from pathlib import Path

from pydantic import Field

from harmonizer_training.settings import Positive, Settings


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
    false_alarms: Positive = 5
    """The threshold allows at most this many boxes on each megapixel of ground where nobody is."""
    thermal: bool = False
    """The images are thermal, though they have neither a camera's tags nor a sensor's size and greys."""
    scale: float | None = Field(None, ge=0.05, le=8)
    """Left out, as in a scan of frames with no pose."""
    backend: str = "auto"
    seed: int = Field(0, ge=0)
