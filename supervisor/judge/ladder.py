"""Policy: from findings to a steer, a block or a stop."""

from __future__ import annotations

from collections.abc import Sequence

from guardrun.drivers.events import Action, Decision
from guardrun.supervisor.judge.findings import Category, Finding, Severity
from guardrun.supervisor.judge.progress.history import History
from guardrun.supervisor.judge.progress.tuning import Tuning

SIGNATURE = "by guard: "  # In every refusal, so that its echo is known even where an agent does not mark it.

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
    return Decision(Action.BLOCK, finding.detector, f"Blocked {SIGNATURE}{finding.evidence} {finding.advice}{warning}")


def decide_without_call(finding: Finding) -> Decision:
    """These detectors pace themselves, and there is nothing to block."""
    return _stop(finding) if finding.severity == Severity.CRITICAL else _steer(finding)


def _may_steer(finding: Finding, history: History, tuning: Tuning) -> bool:
    for detector, count in history.steered.items():
        # A long stretch stays long for a while, so saying so bears less repeating.
        gap = tuning.steer_gap_calls * (5 if finding.category == Category.PROGRESS else 1)
        if history.count - count < (gap if detector == finding.detector else min(_QUIET_CALLS, gap)):
            return False
    history.steered[finding.detector] = history.count
    return True


def _steer(finding: Finding) -> Decision:
    return Decision(Action.STEER, finding.detector, f"Note from guard: {finding.evidence} {finding.advice}")


def _stop(finding: Finding, more: str = "") -> Decision:
    end_reason = "loop" if finding.category in _CLIMBING else "rule"
    return Decision(
        Action.STOP, finding.detector, f"Stopped {SIGNATURE}{finding.evidence}{more}", end_reason=end_reason
    )
