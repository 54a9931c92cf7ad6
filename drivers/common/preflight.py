"""A trial of an agent's sandbox. Where that cannot start, a run pays for a model whose every command fails."""

from __future__ import annotations

from typing import NamedTuple


class Preflight(NamedTuple):
    arguments: tuple[str, ...]  # With these the agent does nothing, inside its sandbox.
    complaint: str  # Matches what the sandbox itself says when it fails.
    lifted_by: str  # Matches the agent's arguments that do without the sandbox.
    way_round: str  # Such arguments, to suggest.
    cause: str  # What usually keeps it from starting,
    seen_on: str  # on which system,
    repair: tuple[str, ...]  # and the command that changes the machine so that it can.
