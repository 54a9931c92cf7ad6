"""The one way to drive the judge. A live run, a hook, a recording and the API differ only in their facts and sinks."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, Protocol

from guardrun.drivers.events import Event, Fact, ToolCall
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.judge import Judge
from guardrun.supervisor.judge.judgement import Judgement

if TYPE_CHECKING:
    from guardrun.supervisor.config.settings import Settings
    from guardrun.supervisor.judge.progress.detectors.registry import CustomDetector

FactSource = Callable[[CallAnalysis], Sequence[Fact]]
"""Finds out what the judge must know before it decides on a call. It may use the file system."""


class Sink(Protocol):
    def hear(self, judgement: Judgement) -> None:
        """Take in one event and all that the judge made of it."""


class Supervision:
    """One session under one judge. Events must come redacted, and `workspace` with them."""

    def __init__(
        self,
        settings: Settings,
        workspace: str,
        *,
        facts: FactSource | None = None,
        sinks: Sequence[Sink] = (),
        attended: bool = False,
        state: Mapping[str, Any] | None = None,
        detectors: Sequence[CustomDetector] = (),
        time_limit: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        """A recording has no `facts`: it holds those that were found out, and the rest are unknown."""
        self._facts, self._sinks, self._time_limit = facts, sinks, time_limit
        self.judge = Judge(  # To be asked about the session. Events reach it only through this class.
            settings.tuning,
            settings.permissions(workspace)._replace(attended=attended),
            policy=settings.policy,
            observe=settings.observe,
            gate=settings.gate,
            state=state,
            extra_detectors=detectors,
        )

    def feed(self, event: Event, now: float | None = None) -> Judgement:
        """Judge an event, after the facts that it needs. The sinks hear of each."""
        prepared = self.prepared(event)
        for fact in self.facts_for(prepared):
            self.decide(fact, now)
        return self.decide(prepared, now)

    def prepared(self, event: Event) -> Event | CallAnalysis:
        """A call's analysis, made once for the facts, the judge and the sinks. Any other event stays as it is."""
        if not isinstance(event, ToolCall):
            return event
        with self._time_limit():
            return self.judge.analysed(event)

    def facts_for(self, event: Event | CallAnalysis) -> Sequence[Fact]:
        """The half of `feed` that may block, for a caller that runs it in a thread."""
        if self._facts is None or not isinstance(event, CallAnalysis):
            return ()
        return self._facts(event)

    def decide(self, event: Event | CallAnalysis, now: float | None = None) -> Judgement:
        """The other half: judge one event or fact, and tell the sinks."""
        with self._time_limit():
            judgement = self.judge.judge(event, now)
        for sink in self._sinks:
            sink.hear(judgement)
        return judgement
