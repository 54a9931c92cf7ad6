"""Telling a model provider's failures apart. Only ever given an agent's error events, never prose or tool output."""

from __future__ import annotations

import re

from guardrun.drivers.events import Event, Outcome, QuotaSpent, Retry, SubagentFailed, TurnEnded

_STATUS = r"(?i)(?:status|code|error|http)\W{0,4}([45]\d\d)\b"
_SPENT = (  # It comes back by itself, but not in a moment.
    r"(?i)usage.?limit|(?:session|weekly|daily|monthly|spend(?:ing)?) (?:limit|cap)|hit your limit|daily quota"
)
_UNPAID = (  # It comes back only when somebody pays.
    r"(?i)credit balance|billing.?error|insufficient.?(?:quota|balance|credits?|funds)|out of credits"
    r"|quota exceeded\. check your plan|payment required|billing (?:account )?(?:is )?(?:not|to be) (?:active|enabled)"
)
_SOME_LIMIT = r"(?i)exceeded your current quota|billing"  # Google says so of a minute's limit too.
_CONTEXT = r"(?i)context.?(?:window|length)|prompt is too long|maximum context"
_AUTH = r"(?i)unauthori[sz]ed|authenticat|api.?key|not logged in|/login|sign in again|token.{0,20}expired"
_OUTAGE = (
    r"(?i)rate.?limit|too many requests|overloaded|high demand|at capacity|server.?error|timed? ?out"
    r"|connect|network|unavailable"
)


def cause_of(message: str, status: int | None = None) -> Outcome:
    if not status and (found := re.search(_STATUS, message)):
        status = int(found[1])
    if is_unpaid(message):
        return Outcome.AUTH_FAILED
    if _names_limit(message):  # Some providers send a spent quota as 403.
        return Outcome.RATE_LIMITED
    if status in (401, 403) or (status == 402 and not re.search(r"(?i)quota|limit", message)):
        return Outcome.AUTH_FAILED
    if status and (status in (402, 408, 429) or status >= 500):
        return Outcome.RATE_LIMITED
    if re.search(_CONTEXT, message):
        return Outcome.AGENT_STOPPED
    if re.search(_AUTH, message):
        return Outcome.AUTH_FAILED
    return Outcome.RATE_LIMITED if not status and re.search(_OUTAGE, message) else Outcome.AGENT_ERROR


def is_unpaid(message: str) -> bool:
    """Whether the account has no money. A plan's limit, which may offer credits as a way round, will reset."""
    return bool(re.search(_UNPAID, message)) and not re.search(_SPENT, message)


def _names_limit(message: str) -> bool:
    return bool(re.search(_SPENT, message) or re.search(_SOME_LIMIT, message))


def spent_quota(message: str) -> list[Event]:
    """For a request that the agent has given up."""
    return [QuotaSpent(message)] if _names_limit(message) and not is_unpaid(message) else []


def retrying(message: str, status: int | None = None) -> list[Event]:
    """An agent that retries is believed, unless the provider has said outright that the quota is gone."""
    return [QuotaSpent(message) if re.search(_SPENT, message) else Retry(cause_of(message, status), message)]


def subagent_failed(agent: str, message: str) -> list[Event]:
    """The events of a subagent's failure. Without a message, it did not fail."""
    return spent_quota(message) or ([SubagentFailed(agent, cause_of(message), message)] if message else [])


def failed(message: str, status: int | None = None) -> TurnEnded:
    return TurnEnded(cause_of(message, status), detail=message)
