"""The judge at a live run: it is told what only the supervisor can find out, and its decisions are recorded."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterator, Sequence

from guardrun.drivers.common.refusals import Refusals
from guardrun.drivers.common.shapes import Json
from guardrun.drivers.events import Decision, Event, Fact, Kind, PathsResolved, ToolCall, WorkspaceSeen
from guardrun.reports.report import MAX_LISTED
from guardrun.supervisor.health.monitor import HealthScorer
from guardrun.supervisor.judge.access.rules.rule import ALERT, Hit
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.mcp_tools import request_in
from guardrun.supervisor.live.limits.quota import QuotaSync
from guardrun.supervisor.live.sinks.recorder import RunRecorder
from guardrun.supervisor.live.sinks.second_opinion import Opinions
from guardrun.supervisor.live.spec import RunSpec
from guardrun.supervisor.live.workspace.tracker import Workspace
from guardrun.supervisor.mcp import status as mcp_status
from guardrun.supervisor.resolving import resolved
from guardrun.supervisor.state import audit
from guardrun.supervisor.supervision import Supervision

_JUDGE_SECONDS = 2.0


class Referee:
    def __init__(
        self, job: RunSpec, record: RunRecorder, workspace: Workspace, ledger: QuotaSync, opinions: Opinions
    ) -> None:
        redact = record.redactor.redact  # Calls come redacted, so what they are compared with must be too.
        settings = job.settings._replace(allow=tuple(map(redact, job.settings.allow)))
        record.monitor = HealthScorer(job.settings, str(job.workspace))
        self._supervision = Supervision(
            settings.as_in_a_run(), redact(str(job.workspace)), sinks=[record.monitor], time_limit=_time_limit
        )
        self.judge = self._supervision.judge
        self._job, self._opinions = job, opinions
        self.refusals = Refusals()
        self._record = record
        self._workspace = workspace
        self._ledger = ledger
        self._faults_noted = 0
        self.analyses: dict[str, CallAnalysis] = {}  # Of the latest calls that were prepared for, by id.
        signal.signal(signal.SIGALRM, _out_of_time)

    def tell(self, fact: Fact, now: float) -> list[Decision]:
        fact = type(fact)(**self._record.scrubber.scrub(fact._asdict())[0])
        self._record.fact(now, fact)
        return self._decide(fact, now)

    def look(self, now: float) -> list[Decision]:
        return self.tell(WorkspaceSeen(self._workspace.digest()), now)

    def prepare_for(self, events: Sequence[Event], now: float) -> list[Decision]:
        """Find out what the judge needs for the calls among these events."""
        calls = [each for each in map(self._supervision.prepared, events) if isinstance(each, CallAnalysis)]
        self.analyses = {analysis.call.id: analysis for analysis in calls}
        if not calls:
            return []
        decisions = self.tell(news, now) if (news := self._ledger.news()) else []
        decisions += self.look(now)
        paths: dict[str, str] = {}
        for call in calls:
            with contextlib.suppress(Exception), _time_limit():  # An unresolved path is refused where that matters.
                paths |= self._resolve(call)
        return decisions + (self.tell(PathsResolved(paths), now) if paths else [])

    def consider(self, event: Event, now: float) -> list[Decision]:
        self._record.event(now, event)
        return self._decide(event, now)

    def _resolve(self, analysis: CallAnalysis) -> dict[str, str]:
        redactor = self._record.redactor
        paths = dict(resolved(analysis, str(self._job.workspace), redactor).paths)
        self._workspace.expect_edit(
            [redactor.restore(paths[path]) for path in analysis.written_paths]
            if analysis.call.kind is Kind.EDIT
            else ()
        )
        return paths

    def _decide(self, event: Event, now: float) -> list[Decision]:
        """The decisions to act on. Those that are only observed are recorded and left out."""
        prepared = self.analyses.get(event.id, event) if isinstance(event, ToolCall) else event
        judgement = self._supervision.decide(prepared, now)
        decisions = judgement.decisions
        for decision in decisions:
            self.refusals.add(decision)
            self._record.decision(now, decision)
        self._note_hits(
            judgement.hits, told=any(decision.detector in ("rule", "interceptor") for decision in decisions)
        )
        self._record.report.mode = judgement.mode
        if isinstance(event, ToolCall) and request_in(event):
            mcp_status.leave(self._job.state, str(self._job.workspace), self.judge.status())
        for fault in self.judge.faults[self._faults_noted :]:
            self._record.note(f"A detector failed, and the agent goes on: {fault}")
        self._faults_noted = len(self.judge.faults)
        return [decision for decision in decisions if decision.enforced]

    def _note_hits(self, hits: Sequence[Hit], *, told: bool) -> None:
        """An alert that the agent is not `told` of is still shown to the operator."""
        listed = self._record.report.rule_hits
        for hit in hits:
            self._audit(entry := hit.as_json())
            listed += [entry] if len(listed) < MAX_LISTED else []
            if hit.severity == ALERT and hit.category != "interceptor":
                self._opinions.ask(entry, self._audit)
                if not told:
                    self._record.note(f"Alert ({hit.rule}): {hit.reason}", keep=False)

    def _audit(self, entry: Json) -> None:
        if self._job.counts:
            audit.record(self._job.state, "run", self._record.report.run_id, str(self._job.workspace), [entry])


@contextlib.contextmanager
def _time_limit() -> Iterator[None]:
    """Deadlines share this thread, so a detector that spins, say on a user's pattern, must become a fault."""
    signal.setitimer(signal.ITIMER_REAL, _JUDGE_SECONDS, _JUDGE_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _out_of_time(*_: object) -> None:
    raise TimeoutError(f"it took over {_JUDGE_SECONDS:g} seconds")
