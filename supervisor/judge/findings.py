"""What a detector reports. The ladder turns findings into decisions."""

from enum import StrEnum
from typing import NamedTuple


class Severity(StrEnum):
    LOW = "low"  # Steers, and is no fault of the agent's.
    MEDIUM = "medium"  # Steers.
    HIGH = "high"  # Blocks the call.
    CRITICAL = "critical"  # Stops the run.


class Category(StrEnum):
    """Blocks in the first three climb the ladder towards a stop."""

    LOOP = "loop"
    ERRORS = "errors"
    PROGRESS = "progress"
    WANDERING = "wandering"
    CONTEXT = "context"
    GOAL = "goal"
    FAN_OUT = "fan_out"


class Finding(NamedTuple):
    detector: str
    category: str
    severity: Severity
    evidence: str  # What happened, as a sentence.
    advice: str  # The way out, addressed to the model.


def graded(count: float, steer_at: float, block_at: float, *, blockable: bool = True) -> Severity | None:
    """How bad a count is. A call that may be the way out is not `blockable`."""
    if count >= block_at and blockable:
        return Severity.HIGH
    return Severity.MEDIUM if count >= steer_at else None
