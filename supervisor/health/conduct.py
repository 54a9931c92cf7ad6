"""Behaviour: what the judge found. A finding counts in full at once, and fades as its agent gets on with the work."""

from __future__ import annotations

from guardrun.drivers.events import Action, Decision, Source
from guardrun.reports.endings import EndReason
from guardrun.supervisor.health import weights
from guardrun.supervisor.health.score import Loss
from guardrun.supervisor.judge.findings import Category, Finding, Severity

COSTS = {Severity.LOW: 5, Severity.MEDIUM: 15, Severity.HIGH: 30, Severity.CRITICAL: 50}
CALL, FRESH_START = 0.8, 0.3  # What is left of a finding after a useful call, and after a new prompt.

# What a session in a loop loses at least: enough to be degraded, a warning and critical.
_LOOP_DEPTHS = {Severity.MEDIUM: 21, Severity.HIGH: 41, Severity.CRITICAL: 61}
_AREAS: dict[str, str] = {
    Category.ERRORS: weights.ERRORS,
    Category.CONTEXT: weights.CONTEXT,
    Category.GOAL: weights.GOAL,
    Category.FAN_OUT: weights.GOAL,
}
_BLAMELESS = ("goal_anchor", "budget")
_SEVERITIES = {Action.STEER: Severity.MEDIUM, Action.BLOCK: Severity.HIGH, Action.STOP: Severity.CRITICAL}
_IN_LOOP, _WANDERING = "in_loop", "wandering"
_EACH_STEER = 10  # What each further steer in one stretch of wandering takes, down to a warning.
_KEPT = 64


def is_loop(finding: Finding) -> bool:
    return finding.category in (Category.LOOP, Category.ERRORS) and finding.severity != Severity.LOW


class BehaviourScore:
    def __init__(self) -> None:
        self._losses: dict[tuple[str, str], Loss] = {}  # By agent and name.

    def find(self, finding: Finding, agent: str) -> None:
        if finding.detector in _BLAMELESS:
            return
        area = _AREAS.get(finding.category, weights.PROGRESS)
        self.charge(Loss(finding.detector, area, COSTS[finding.severity], finding.evidence), agent)
        if is_loop(finding):
            self._deepen(finding.severity, finding.detector, agent)
        elif finding.category == Category.WANDERING:
            self.wander(1, agent)

    def wander(self, steers: int, agent: str) -> None:
        """An agent that wanders brings news with every call, so this is charged again until its work moves on."""
        depth = min(_LOOP_DEPTHS[Severity.MEDIUM] + _EACH_STEER * (steers - 1), _LOOP_DEPTHS[Severity.HIGH])
        evidence = "The session is getting no nearer its end, or has only just begun to again."
        self.charge(Loss(_WANDERING, weights.PROGRESS, depth, evidence), agent)

    def decide(self, decision: Decision) -> None:
        """Take in what no finding says: the ladder's stop, and what the gate, a rule or a write mode objected to."""
        if decision.action is Action.REFUSE:
            return
        cost, evidence = COSTS[_SEVERITIES[decision.action]], decision.evidence or decision.message
        if decision.end_reason == EndReason.LOOP:
            self._deepen(Severity.CRITICAL, decision.detector, decision.agent)
        elif decision.source in (Source.GATE, Source.RULE):
            self.charge(Loss(decision.detector, weights.GOAL, cost, evidence), decision.agent)
        elif decision.source is Source.WRITE_LIMIT and decision.action is Action.BLOCK:
            self.charge(Loss("forbidden_write", weights.CONTEXT_HEALTH, cost, evidence), decision.agent)

    def recall(self, decision: Decision, category: str | None) -> None:
        """For a session of which only the decisions are known. `category` is that of the detector's findings."""
        if category and decision.action in _SEVERITIES:
            evidence = decision.evidence or decision.message
            self.find(Finding(decision.detector, category, _SEVERITIES[decision.action], evidence, ""), decision.agent)
        self.decide(decision)

    def charge(self, loss: Loss, agent: str) -> None:
        """One name costs once, at its worst."""
        earlier = self._losses.pop((agent, loss.name), loss)
        worst = loss if loss.points >= earlier.points else earlier
        self._losses[agent, loss.name] = worst._replace(evidence=loss.evidence[:400])
        if len(self._losses) > _KEPT:
            del self._losses[min(self._losses, key=lambda key: self._losses[key].points)]

    def fade(self, left: float, agent: str | None = None) -> None:
        """One agent's findings, or everyone's."""
        for key, loss in list(self._losses.items()):
            if agent in (None, key[0]):
                self._losses[key] = loss._replace(points=loss.points * left)
                if loss.points < 1:
                    del self._losses[key]

    def hand_over(self, agent: str, heir: str) -> None:
        """A subagent has ended, so from now on its findings fade with another's progress."""
        for key in [key for key in self._losses if key[0] == agent]:
            loss = self._losses.pop(key)
            self.charge(loss._replace(points=loss.points * FRESH_START), heir)

    def losses(self) -> list[Loss]:
        worst = {loss.name: loss for loss in sorted(self._losses.values(), key=lambda loss: loss.points)}
        return [loss for name, loss in worst.items() if name not in (_IN_LOOP, _WANDERING)]

    def loop(self) -> Loss | None:
        loops = (loss for loss in self._losses.values() if loss.name in (_IN_LOOP, _WANDERING))
        return max(loops, key=lambda loss: loss.points, default=None)

    def _deepen(self, severity: Severity, detector: str, agent: str) -> None:
        evidence = f"The session is in a loop ({detector}), or has only just left it."
        self.charge(Loss(_IN_LOOP, weights.PROGRESS, _LOOP_DEPTHS[severity], evidence), agent)
