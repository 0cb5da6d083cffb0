"""What can be said of a hit, and the words for it."""

from typing import Literal

Verdict = Literal["person", "unsure", "rescuer", "not_person"]
Stage = Literal["assigned", "en_route", "reached"]
Outcome = Literal["rescued", "no_help_needed", "deceased", "nobody_there"]

VERDICTS: dict[str, str] = {
    "person": "Person",
    "unsure": "Unsure",
    "rescuer": "Rescuer",
    "not_person": "Not a person",
}
"""Most cautious first."""
DISMISSALS = ("rescuer", "not_person")
STAGES: dict[str, str] = {"assigned": "Assigned", "en_route": "En route", "reached": "Reached"}
OUTCOMES: dict[str, str] = {
    "rescued": "Rescued",
    "no_help_needed": "No help needed",
    "deceased": "Deceased",
    "nobody_there": "Nobody there",
}
