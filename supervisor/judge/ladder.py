"""Policy: from findings to a steer, a block or a stop."""

from __future__ import annotations

from collections.abc import Sequence

from guardrun.drivers.events import Decision
from guardrun.reports.endings import EndReason
from guardrun.supervisor.judge import messages
from guardrun.supervisor.judge.findings import Category, Finding, Severity
from guardrun.supervisor.judge.progress.history import History
from guardrun.supervisor.judge.progress.tuning import Tuning

_BY_SEVERITY = list(Severity)
_CLIMBING = (Category.LOOP, Category.ERRORS, Category.PROGRESS)
_QUIET_CALLS = 3  # After any steer, before another detector's.


def worst(findings: Sequence[Finding], history: History) -> Finding:
    """Of equal blocks, one that climbs, and then the one that spoke last, so that an episode keeps its name."""

    def rank(finding: Finding) -> tuple[int, bool, int]:
        spoke = history.steered.get(finding.detector, -1) if history.tally.refusals else -1
        return _BY_SEVERITY.index(finding.severity), finding.category in _CLIMBING, spoke

    return max(findings, key=rank)


def decide_call(finding: Finding, history: History, tuning: Tuning) -> Decision | None:
    if finding.severity == Severity.CRITICAL:
        return _stop(finding)
    if finding.severity != Severity.HIGH:
        return _steer(finding) if _may_steer(finding, history, tuning) else None
    warning = ""
    if finding.category in _CLIMBING:
        history.tally.refusals += 1
        left = tuning.max_refusals - history.tally.refusals
        if left <= 0:
            return _stop(finding, f" {history.tally.refusals} refusals did not change its course.")
        warning = " The next refusal ends the run." if left == 1 else ""
    history.steered[finding.detector] = history.count
    return messages.block(finding.detector, finding.evidence, finding.advice + warning)


def decide_without_call(findings: Sequence[Finding]) -> list[Decision]:
    """Any stops, or else a steer for each. These detectors pace themselves, and there is nothing to block."""
    stops = [_stop(finding) for finding in findings if finding.severity == Severity.CRITICAL]
    return stops or [_steer(finding) for finding in findings]


def _may_steer(finding: Finding, history: History, tuning: Tuning) -> bool:
    for detector, count in history.steered.items():
        # A long stretch stays long for a while, so saying so bears less repeating.
        gap = tuning.steer_gap_calls * (5 if finding.category == Category.PROGRESS else 1)
        if history.count - count < (gap if detector == finding.detector else min(_QUIET_CALLS, gap)):
            return False
    history.steered[finding.detector] = history.count
    return True


def _steer(finding: Finding) -> Decision:
    return messages.steer(finding.detector, finding.evidence, finding.advice)


def _stop(finding: Finding, more: str = "") -> Decision:
    end_reason = EndReason.LOOP if finding.category in (*_CLIMBING, Category.WANDERING) else EndReason.RULE
    return messages.stop(finding.detector, finding.evidence + more, end_reason)
