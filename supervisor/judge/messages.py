"""The one place where what the judge found becomes words for the model."""

from __future__ import annotations

from guardrun.drivers.common.refusals import REFUSAL_MARK
from guardrun.drivers.events import Action, Decision
from guardrun.reports.endings import EndReason

_OPENINGS = {
    Action.STEER: "Note from guard: ",
    Action.BLOCK: f"Blocked {REFUSAL_MARK}",
    Action.STOP: f"Stopped {REFUSAL_MARK}",
    Action.REFUSE: f"Refused {REFUSAL_MARK}",
}


def steer(detector: str, evidence: str, advice: str = "") -> Decision:
    return _decision(Action.STEER, detector, evidence, advice)


def block(detector: str, evidence: str, advice: str = "") -> Decision:
    return _decision(Action.BLOCK, detector, evidence, advice)


def refuse(reason: str) -> Decision:
    return _decision(Action.REFUSE, "approval", reason, "")


def stop(detector: str, evidence: str, end_reason: EndReason) -> Decision:
    return _decision(Action.STOP, detector, evidence, "")._replace(end_reason=end_reason.value)


def reject_claim(evidence: str) -> Decision:
    """The gate's stop. The agent has finished, so only a person reads it."""
    return stop("gate", evidence, EndReason.UNVERIFIED)._replace(message=evidence)


def _decision(action: Action, detector: str, evidence: str, advice: str) -> Decision:
    message = _OPENINGS[action] + " ".join(filter(None, [evidence, advice]))
    return Decision(action, detector, message).explained(evidence, advice)
