"""What a scan did and did not do: the contents of `summary.json`."""

from pydantic import BaseModel

from edge_agent.sources.pending import Skipped


class Summary(BaseModel):
    frames: int
    skipped: list[Skipped]
    seconds: float
    """From the first read to the last result."""
    model: str
    backend: str
    hits: int
    unlocated_hits: int
    notes: list[str]
    """What was doubted or corrected, and why frames have no position."""
    complete: bool
    """False where the scan was interrupted."""
