"""All that the judge has to say about one event."""

from collections.abc import Sequence
from typing import NamedTuple

from guardrun.drivers.events import Decision, Event, Source
from guardrun.supervisor.judge.access.rules.rule import ALERT, Hit
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.findings import Finding
from guardrun.supervisor.judge.progress.convergence.course import Stretch
from guardrun.supervisor.judge.progress.history import CallRecord


class Judgement(NamedTuple):
    event: Event  # As it was judged: a call has the kind that the user gave its tool.
    now: float | None
    decisions: Sequence[Decision] = ()
    hits: Sequence[Hit] = ()  # What the rules, modes and interceptors found.
    findings: Sequence[Finding] = ()  # What the detectors found, whether or not it led to a decision.
    analysis: CallAnalysis | None = None  # Of the event, if that is a call.
    settled: CallRecord | None = None  # The call that the event answered.
    is_green: bool = False  # The event is the result of a check that passed on the work as it stands.
    faults: Sequence[str] = ()  # Those that no earlier judgement had.
    mode: str = ""  # The write mode, afterwards.
    read_only: bool = False  # The agent may change nothing, by its approvals or its mode.
    flag: str = ""  # For a refused call, the narrowest flags that would have let it run.
    stretch: Stretch | None = None  # Of wandering, in which the agent of this call or result now is.

    @property
    def alerts(self) -> list[Hit]:
        """The matches of rules that an operator should hear of."""
        return [hit for hit in self.hits if hit.severity == ALERT and hit.category != Source.INTERCEPTOR]
