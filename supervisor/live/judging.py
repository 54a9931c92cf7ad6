"""The live run's door to the judge: it finds facts out off the event loop, and logs them in the order of judging."""

from __future__ import annotations

from collections.abc import Sequence

import trio

from guardrun.drivers.common.refusals import Refusals
from guardrun.drivers.events import Decision, Event, Fact, ToolCall
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.gate.gate import ClaimStatus
from guardrun.supervisor.judge.mcp_tools import request_in
from guardrun.supervisor.live.limits.cpu import time_limit
from guardrun.supervisor.live.sinks.recorder import RunRecorder
from guardrun.supervisor.mcp import status as mcp_status
from guardrun.supervisor.supervision import FactSource, Sink, Supervision

_JUDGE_SECONDS = 2.0


class LiveJudge:
    def __init__(self, recorder: RunRecorder, facts: FactSource, sinks: Sequence[Sink] = ()) -> None:
        self._recorder, self._spec = recorder, recorder.state.spec
        self._refusals = Refusals()
        redact = recorder.redactor.redact  # Calls come redacted, so what they are compared with must be too.
        settings = self._spec.settings.as_in_a_run()
        policy = settings.policy._replace(writable=tuple(map(redact, settings.policy.writable)))
        self._supervision = Supervision(
            settings._replace(allow=tuple(map(redact, settings.allow)), policy=policy),
            redact(str(self._spec.workspace)),
            facts=facts,
            sinks=[recorder.state.activity, recorder.state.health, recorder.state.stretches, recorder, *sinks],
            time_limit=lambda: time_limit(_JUDGE_SECONDS),
        )

    def marked(self, events: Sequence[Event]) -> list[Event]:
        """The events, with the results of calls that guard refused marked as such."""
        return [self._refusals.mark(event) for event in events]

    def prepared(self, events: Sequence[Event]) -> list[Event | CallAnalysis]:
        return [self._supervision.prepared(event) for event in events]

    async def facts_for(self, call: CallAnalysis) -> Sequence[Fact]:
        return await trio.to_thread.run_sync(self._supervision.facts_for, call, abandon_on_cancel=True)

    def tell(self, fact: Fact, now: float) -> list[Decision]:
        return self.decide(self._recorder.fact(now, fact), now)

    def decide(self, event: Event | CallAnalysis, now: float) -> list[Decision]:
        """The decisions to act on. Those that are only observed are recorded and left out."""
        decisions = self._supervision.decide(event, now).decisions
        for decision in decisions:
            self._refusals.add(decision)
        return [decision for decision in decisions if decision.enforced]

    async def brief_mcp_server(self, call: ToolCall) -> None:
        """If this is a call to `guard mcp`, leave the status that it will answer with."""
        if request_in(call):
            status = self._supervision.judge.status()
            await trio.to_thread.run_sync(mcp_status.leave, self._spec.state, str(self._spec.workspace), status)

    def verification(self) -> ClaimStatus:
        return self._supervision.judge.verification()

    def no_work(self) -> str | None:
        return self._supervision.judge.no_work()
