"""guard's public Python API. Every other module is internal."""

from __future__ import annotations

import os
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from guardrun.drivers.common.refusals import by_its_mark
from guardrun.drivers.common.shapes import remember
from guardrun.drivers.events import (
    MAIN,
    Closing,
    Decision,
    Event,
    Kind,
    PathsResolved,
    Prompted,
    ToolCall,
    ToolResult,
)
from guardrun.reports.endings import UsageError
from guardrun.reports.redaction.redactor import Redactor
from guardrun.supervisor.config import layers
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.health.monitor import HealthScorer
from guardrun.supervisor.judge.access.rules.rule import Hit
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.findings import Finding, Severity
from guardrun.supervisor.judge.judgement import Judgement
from guardrun.supervisor.resolving import resolved
from guardrun.supervisor.supervision import Supervision

__all__ = [
    "Blocked",
    "Call",
    "Decision",
    "Finding",
    "Guard",
    "Severity",
    "UsageError",
    "check_recording",
    "read_recording",
    "run",
]

_HISTORY = 100
_KEPT_OUTPUT = 10_000


class Call(NamedTuple):
    """A tool call, with its result once it has one."""

    tool: str
    args: Mapping[str, Any]
    kind: str = "other"
    output: str | None = None
    ok: bool | None = None
    agent: str = MAIN


class Blocked(Exception):
    """Raised by `Guard.enforce`. Its text is written for the model."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision.message)
        self.decision = decision

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.decision,), vars(self)


class Guard:
    """The judge, for an agent loop of your own. `settings` are configuration keys. No file or variable is read."""

    def __init__(
        self,
        task: str = "",
        *,
        detectors: Sequence[Callable[[Call, Sequence[Call]], Finding | None]] = (),
        **settings: object,
    ) -> None:
        chosen = _settings({"approve": "all"} | settings)
        workspace = os.path.realpath(".")
        self._redactor = Redactor(set())
        self._history: deque[Call] = deque(maxlen=_HISTORY)
        self._unanswered: dict[str, Call] = {}
        self._hits: deque[Hit] = deque(maxlen=_HISTORY)
        self._health = HealthScorer(chosen, workspace)
        self._supervise = partial(
            Supervision,
            chosen,
            workspace,
            facts=partial(_facts, workspace),
            detectors=[self._adapted(detector) for detector in detectors],
        )
        self._supervision = self._supervise(sinks=[self._health])
        self._feed(Prompted(task))

    def check(
        self, tool: str, args: Mapping[str, Any] | None = None, *, kind: str | None = None, agent: str = MAIN
    ) -> Decision | None:
        """Judge a call that the model has asked for, once, before running it. None means no objection."""
        return self._ask(_call(tool, args, kind, agent))[1]

    def enforce(
        self, tool: str, args: Mapping[str, Any] | None = None, *, kind: str | None = None, agent: str = MAIN
    ) -> Decision | None:
        """Like `check`, but raises `Blocked` for a call that must not run. It can still return a steer."""
        decision = self.check(tool, args, kind=kind, agent=agent)
        if decision and decision.refuses:
            raise Blocked(decision)
        return decision

    def validate(self, calls: Iterable[Call | tuple[str, Mapping[str, Any]]]) -> list[Decision | None]:
        """What `check` would say of each of these planned calls, in order. None of them counts as an attempt."""
        planned = [_planned(call) for call in calls]
        trial = self._supervise(state=self._supervision.judge.state())
        return [_first(trial.feed(_event(call, trial), time.monotonic())) for call in planned]

    def record(
        self,
        tool: str,
        args: Mapping[str, Any] | None = None,
        output: str = "",
        *,
        ok: bool | None = None,
        kind: str | None = None,
        agent: str = MAIN,
    ) -> Decision | None:
        """Note a call that ran, and its result. It need not have been checked. A rule may answer."""
        call = _call(tool, args, kind, agent)
        asked = (key for key, other in reversed(self._unanswered.items()) if other._replace(kind=call.kind) == call)
        call_id = next(asked, None) or self._ask(call)[0]
        self._history.append(self._unanswered.pop(call_id, call)._replace(output=str(output)[:_KEPT_OUTPUT], ok=ok))
        return self._feed(by_its_mark(ToolResult(call_id, self._redactor.redact(str(output)), ok, agent)))

    def finish(self, message: str) -> Decision | None:
        """Compare the model's closing message with what happened. A steer is a prompt to send back to it."""
        return self._feed(Closing(message))

    def health(self) -> dict[str, Any] | None:
        """The score, the status and the findings that cost points, as in a report. None after a fault of guard's."""
        return self._health.health()

    def findings(self) -> list[Finding]:
        """The latest findings, oldest first."""
        return self._supervision.judge.findings()

    def rule_hits(self) -> list[dict[str, Any]]:
        """The latest matches of rules and modes, oldest first, as in a report."""
        return [hit._replace(subject=self._redactor.redact(hit.subject)).as_json() for hit in self._hits]

    @property
    def faults(self) -> list[str]:
        """Exceptions that detectors raised. A detector that fails lets the call through."""
        return list(self._supervision.judge.faults)

    def _ask(self, call: Call) -> tuple[str, Decision | None]:
        event = _event(call, self._supervision)
        remember(self._unanswered, event.id, call)
        return event.id, self._feed(event)

    def _feed(self, event: Event) -> Decision | None:
        judgement = self._supervision.feed(event, time.monotonic())
        self._hits += judgement.hits
        return _first(judgement)

    def _adapted(self, detector: Callable[[Call, Sequence[Call]], Finding | None]) -> Callable[..., Finding | None]:
        def adapter(event: ToolCall, _: object) -> Finding | None:
            history = [call for call in self._history if call.agent == event.agent]
            return detector(Call(event.tool, event.args, event.kind.value, agent=event.agent), history)

        adapter.__name__ = getattr(detector, "__name__", "custom detector")
        return adapter


def read_recording(path: str | os.PathLike[str]) -> Iterator[Call]:
    """The calls in any recording that `guard check` reads, each as its result arrives. Those with none come last."""
    from guardrun.reports.log.coverage import warning_of
    from guardrun.reports.log.recording import Recording

    unanswered: dict[str, Call] = {}
    recording = Recording(Path(path))
    for _, item, judged in recording.entries():
        if isinstance(item, ToolCall) and judged:
            if item.id in unanswered:
                yield unanswered.pop(item.id)
            unanswered[item.id] = Call(item.tool, item.args, item.kind.value, agent=item.agent)
        elif isinstance(item, ToolResult) and item.id in unanswered:
            yield unanswered.pop(item.id)._replace(output=item.output, ok=item.ok)
    yield from unanswered.values()
    if warning := warning_of(recording.passed_over._replace(usage=0).as_json()):
        warnings.warn(f"{path}: {warning}", stacklevel=2)


def check_recording(path: str | os.PathLike[str], **settings: object) -> dict[str, Any]:
    """What `guard check --json` prints for this file."""
    from guardrun.supervisor.recorded.rejudge import assess

    return assess(Path(path), _settings(settings))


def run(
    prompt: str, *, cwd: str | os.PathLike[str] = ".", out: str | os.PathLike[str] | None = None, **settings: object
) -> dict[str, Any]:
    """`guard run`, which reads the usual configuration under `settings`. Returns the report, however the run ends."""
    from guardrun.supervisor.live.child_run import run_in_child

    return run_in_child(prompt, Path(cwd), None if out is None else Path(out), _layer(settings).values)


def _layer(settings: Mapping[str, object]) -> layers.Layer:
    plain = {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in settings.items()}
    return layers.table_layer({name: value for name, value in plain.items() if value is not None}, "settings")


def _settings(settings: Mapping[str, object]) -> Settings:
    return layers.merge([_layer(settings)]).settings.with_known_mode()


def _facts(workspace: str, call: CallAnalysis) -> list[PathsResolved]:
    return [resolved(call, workspace)]


def _event(call: Call, supervision: Supervision) -> ToolCall:
    return ToolCall(str(supervision.judge.calls), call.tool, Kind(call.kind), call.args, call.agent)


def _first(judgement: Judgement) -> Decision | None:
    return judgement.decisions[0] if judgement.decisions else None


def _planned(call: object) -> Call:
    match call:
        case Call():
            return _call(call.tool, call.args, None if call.kind == "other" else call.kind, call.agent)
        case (str() as tool, Mapping() | None as args):
            return _call(tool, args, None, MAIN)
    raise UsageError(f"a planned call must be a Call or a (tool, args) pair, not {call!r:.80}.")


def _call(tool: str, args: Mapping[str, Any] | None, kind: str | None, agent: str) -> Call:
    if not isinstance(args, Mapping | None):
        raise UsageError(f"args must be a mapping such as {{'command': 'ls'}}, not {type(args).__name__}.")
    kind = kind or ("shell" if args and isinstance(args.get("command"), str) else "other")
    if kind not in [known.value for known in Kind]:
        raise UsageError(f"kind must be one of {', '.join(Kind)}, not {kind!r}.")
    return Call(tool, dict(args or {}), kind, agent=agent)
