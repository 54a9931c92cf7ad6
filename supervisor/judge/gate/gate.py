"""The completion gate: does what the agent says at the end agree with what happened?"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from guardrun.drivers.events import Decision
from guardrun.supervisor.judge import messages
from guardrun.supervisor.judge.analysis.check_output import CheckResult
from guardrun.supervisor.judge.analysis.checks import Check
from guardrun.supervisor.judge.gate.claims import claims_in
from guardrun.supervisor.judge.gate.evidence import Evidence

_MAX_CORRECTIONS = 2
_CORRECTION = (
    "Run the check now, by itself and in the foreground, and fix what fails. If you cannot make it pass, say so"
    " plainly instead. Then give your full final answer again."
)
_CLAIMS = {Check.TEST: "the tests pass", Check.BUILD: "the build succeeds", Check.LINT: "lint is clean"}
_DOUBTS = {
    CheckResult.FAILED: "`{label}` failed",
    CheckResult.EMPTY: "`{label}` checked nothing",
    CheckResult.MASKED: "the exit status of `{label}` was hidden by a pipe, a later command or the background",
}


class ClaimStatus(NamedTuple):
    status: str  # passed, failed, unverified or not_claimed.
    left_failing: bool  # It changed files, and its own last check failed.
    detail: str


class Gate:
    def __init__(self, saved: Mapping[str, Any]) -> None:
        self.claims: list[str] = saved.get("claims", [])
        self.demanded: list[str] = saved.get("demanded", [])
        self.corrections: int = saved.get("corrections", 0)

    def dump(self) -> dict[str, Any]:
        return {"claims": self.claims, "demanded": self.demanded, "corrections": self.corrections}

    def close(self, message: str, evidence: Evidence) -> Decision | None:
        self.claims = list(claims_in(message))
        doubts = self._doubts(evidence)
        self.demanded = list(doubts)
        if not doubts:
            return None
        said = "; and ".join(doubts.values())
        if self.corrections >= _MAX_CORRECTIONS:
            return messages.reject_claim(f"The agent says that {said}.")
        self.corrections += 1
        return messages.steer("gate", f"You say that {said}.", _CORRECTION)

    def takes(self, kinds: set[Check]) -> bool:
        """Whether a call runs a check that the gate asked for. Each request is good for one call."""
        wanted = not kinds.isdisjoint(self.demanded)
        self.demanded = [kind for kind in self.demanded if kind not in kinds]
        return wanted

    def verification(self, evidence: Evidence) -> ClaimStatus:
        latest = [*list(evidence.checks.values())[-1:], evidence.checks.get(Check.TEST)]
        failing = next((checked for checked in latest if checked and checked.verdict == CheckResult.FAILED), None)
        left_failing = evidence.changed_files and failing is not None
        verdicts = {checked.verdict for kind, checked in evidence.checks.items() if kind in self.claims}
        if doubts := self._doubts(evidence):
            status = "failed" if CheckResult.FAILED in verdicts else "unverified"
            return ClaimStatus(status, left_failing, f"The agent says that {'; and '.join(doubts.values())}.")
        if left_failing and failing:
            return ClaimStatus("failed", True, f"The agent changed files, and its last `{failing.label}` failed.")
        if not self.claims:
            return ClaimStatus("not_claimed", False, "The agent made no claim about tests, the build or lint.")
        if CheckResult.UNRECORDED in verdicts:
            return ClaimStatus("unverified", False, "The agent ran its checks, but their status was not recorded.")
        labels = dict.fromkeys(f"`{evidence.checks[kind].label}`" for kind in self.claims)
        return ClaimStatus("passed", False, f"{' and '.join(labels)} passed after the last change.")

    def _doubts(self, evidence: Evidence) -> dict[str, str]:
        doubts = {kind: _doubt(kind, evidence) for kind in self.claims}
        return {kind: f"{_CLAIMS[Check(kind)]}, but {doubt}" for kind, doubt in doubts.items() if doubt}


def _doubt(kind: str, evidence: Evidence) -> str | None:
    checked = evidence.checks.get(kind)
    if checked is None:
        return f"no {kind} command has run"
    if doubt := _DOUBTS.get(CheckResult(checked.verdict)):
        return doubt.format(label=checked.label)
    return f"files have changed since `{checked.label}` ran" if checked.changes < evidence.changes else None
