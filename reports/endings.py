"""Every way that a run can end, and its exit code."""

from __future__ import annotations

from typing import NamedTuple

USAGE_ERROR = 64
GUARD_ERROR = 70

_REASONS = {
    0: "finished",
    1: "agent_error auth_failed agent_stopped no_work incomplete",
    2: (
        "loop rule max_steps timeout stalled max_tokens max_cost max_memory budget"
        " unverified verify_failed protected_changed unguarded"
    ),
    USAGE_ERROR: "bad_usage",
    GUARD_ERROR: "guard_error",
    75: "rate_limited locked",
    127: "agent_unavailable",
    128: "interrupted",  # Plus the signal's number.
}
EXIT_CODES = {reason: code for code, reasons in _REASONS.items() for reason in reasons.split()}


class Ending(NamedTuple):
    reason: str
    detail: str
    signal: int = 0
    resets_at: float | None = None  # When a spent quota returns, in Unix time.

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.reason] + self.signal


class UsageError(ValueError):
    """Bad usage or configuration. The message names the cause and the next step."""
