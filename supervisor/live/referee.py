"""The judge at a live run: it is told what only the supervisor can find out, and its decisions are recorded."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Iterator, Sequence

from guardrun.drivers.events import Decision, Event, Fact, Kind, PathsResolved, ToolCall, WorkspaceSeen
from guardrun.reports.logreader import Refusals
from guardrun.supervisor.judge.judge import Judge
from guardrun.supervisor.judge.permissions import written_paths
from guardrun.supervisor.live.ledger import Ledger
from guardrun.supervisor.live.record import Record
from guardrun.supervisor.live.workspace import Workspace

_JUDGE_SECONDS = 2.0


class Referee:
    def __init__(self, judge: Judge, record: Record, workspace: Workspace, ledger: Ledger) -> None:
        self.judge = judge
        self.refusals = Refusals()
        self._record = record
        self._workspace = workspace
        self._ledger = ledger
        self._faults_noted = 0
        signal.signal(signal.SIGALRM, _out_of_time)

    def tell(self, fact: Fact, now: float) -> list[Decision]:
        fact = type(fact)(**self._record.scrubber.scrub(fact._asdict())[0])
        self._record.fact(now, fact)
        return self._decide(fact, now)

    def look(self, now: float) -> list[Decision]:
        return self.tell(WorkspaceSeen(self._workspace.digest()), now)

    def prepare_for(self, events: Sequence[Event], now: float) -> list[Decision]:
        """Find out what the judge needs for the calls among these events."""
        calls = [event for event in events if isinstance(event, ToolCall)]
        if not calls:
            return []
        decisions = self.tell(news, now) if (news := self._ledger.news()) else []
        decisions += self.look(now)
        paths: dict[str, str] = {}
        for call in calls:
            with contextlib.suppress(Exception), _time_limit():  # An unresolved path is refused where that matters.
                resolved = {path: self._resolve(path) for path in written_paths(call)}
                self._workspace.expect_edit(resolved.values() if call.kind is Kind.EDIT else ())
                paths |= resolved
        return decisions + (self.tell(PathsResolved(paths), now) if paths else [])

    def consider(self, event: Event, now: float) -> list[Decision]:
        self._record.event(now, event)
        return self._decide(event, now)

    def _decide(self, event: Event, now: float) -> list[Decision]:
        """The decisions to act on. Those that are only observed are recorded and left out."""
        with _time_limit():
            decisions = self.judge.judge(event, now)
        call_id = event.id if isinstance(event, ToolCall) else None
        for decision in decisions:
            self.refusals.add(decision, call_id)
            self._record.decision(now, decision, call_id)
        for fault in self.judge.faults[self._faults_noted :]:
            self._record.note(f"A detector failed, and the agent goes on: {fault}")
        self._faults_noted = len(self.judge.faults)
        return [decision for decision in decisions if decision.enforced]

    def _resolve(self, path: str) -> str:
        return os.path.realpath(os.path.join(self._workspace.root, os.path.expanduser(path)))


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
