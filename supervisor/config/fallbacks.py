"""What `--fallback HARNESS[:MODEL]` names."""

from __future__ import annotations

from typing import NamedTuple

from guardrun.drivers.registry import HARNESSES
from guardrun.reports.endings import UsageError


class Fallback(NamedTuple):
    harness: str
    model: str  # Empty for the agent's own choice.

    def __str__(self) -> str:
        return f"{self.harness}:{self.model}" if self.model else self.harness


def fallback_named(name: str) -> Fallback:
    """The first colon ends the harness, so a model may have more. Raises UsageError."""
    harness, colon, model = (part.strip() for part in name.partition(":"))
    if harness.lower() not in HARNESSES or (colon and not model):
        raise UsageError(
            f"--fallback must be HARNESS or HARNESS:MODEL, not {name!r}. The harnesses are {', '.join(HARNESSES)}."
        )
    return Fallback(harness.lower(), model)
