"""Every way that a run can end, and its exit code.

Hooks import this, so annotations are not postponed: a NamedTuple would compile each one.
"""

from enum import StrEnum
from typing import NamedTuple

STOPPED_BY_GUARD = 2
USAGE_ERROR = 64
GUARD_ERROR = 70


class EndReason(StrEnum):
    FINISHED = "finished"
    AGENT_ERROR = "agent_error"
    AUTH_FAILED = "auth_failed"
    AGENT_STOPPED = "agent_stopped"
    NO_WORK = "no_work"
    INCOMPLETE = "incomplete"
    BLOCKED = "blocked"
    LOOP = "loop"
    RULE = "rule"
    MAX_STEPS = "max_steps"
    TIMEOUT = "timeout"
    STALLED = "stalled"
    MAX_TOKENS = "max_tokens"
    MAX_COST = "max_cost"
    MAX_MEMORY = "max_memory"
    BUDGET = "budget"
    UNVERIFIED = "unverified"
    VERIFY_FAILED = "verify_failed"
    PROTECTED_CHANGED = "protected_changed"
    UNGUARDED = "unguarded"
    BAD_USAGE = "bad_usage"
    GUARD_ERROR = "guard_error"
    RATE_LIMITED = "rate_limited"
    LOCKED = "locked"
    AGENT_UNAVAILABLE = "agent_unavailable"
    INTERRUPTED = "interrupted"


EXIT_CODES = {
    EndReason.FINISHED: 0,
    EndReason.AGENT_ERROR: 1,
    EndReason.AUTH_FAILED: 1,
    EndReason.AGENT_STOPPED: 1,
    EndReason.NO_WORK: 1,
    EndReason.INCOMPLETE: 1,
    EndReason.BLOCKED: 1,
    EndReason.LOOP: STOPPED_BY_GUARD,
    EndReason.RULE: STOPPED_BY_GUARD,
    EndReason.MAX_STEPS: STOPPED_BY_GUARD,
    EndReason.TIMEOUT: STOPPED_BY_GUARD,
    EndReason.STALLED: STOPPED_BY_GUARD,
    EndReason.MAX_TOKENS: STOPPED_BY_GUARD,
    EndReason.MAX_COST: STOPPED_BY_GUARD,
    EndReason.MAX_MEMORY: STOPPED_BY_GUARD,
    EndReason.BUDGET: STOPPED_BY_GUARD,
    EndReason.UNVERIFIED: STOPPED_BY_GUARD,
    EndReason.VERIFY_FAILED: STOPPED_BY_GUARD,
    EndReason.PROTECTED_CHANGED: STOPPED_BY_GUARD,
    EndReason.UNGUARDED: STOPPED_BY_GUARD,
    EndReason.BAD_USAGE: USAGE_ERROR,
    EndReason.GUARD_ERROR: GUARD_ERROR,
    EndReason.RATE_LIMITED: 75,
    EndReason.LOCKED: 75,
    EndReason.AGENT_UNAVAILABLE: 127,
    EndReason.INTERRUPTED: 128,  # Plus the signal's number.
}


class Ending(NamedTuple):
    reason: EndReason
    detail: str
    signal: int = 0
    resets_at: float | None = None  # When a spent quota returns, in Unix time.

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.reason] + self.signal


class UsageError(ValueError):
    """Bad usage or configuration. The message names the cause and the next step."""
