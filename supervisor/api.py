"""guard's public Python API. Every other module is internal."""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from guardrun.drivers.common.shapes import remember
from guardrun.drivers.events import (
    MAIN,
    Action,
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
from guardrun.supervisor.judge.findings import Finding, Severity
from guardrun.supervisor.judge.judge import Judge
from guardrun.supervisor.resolving import resolved_paths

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
        self._workspace = os.path.realpath(".")
        self._tool_kinds = chosen.tuning.tool_kinds
        self._redactor = Redactor(set())
        self._history: deque[Call] = deque(maxlen=_HISTORY)
        self._unanswered: dict[str, Call] = {}
        self._new_judge = partial(
            Judge,
            chosen.tuning,
            chosen.permissions(self._workspace),
            policy=chosen.policy,
            observe=chosen.observe,
            gate=chosen.gate,
            extra_detectors=[self._adapted(detector) for detector in detectors],
        )
        self._judge = self._new_judge()
        self._monitor = HealthScorer(self._judge, chosen, self._workspace)
        self._tell(Prompted(task), self._judge)
        self._hits: deque[Hit] = deque(maxlen=_HISTORY)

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
        if decision and _refuses(decision):
            raise Blocked(decision)
        return decision

    def validate(self, calls: Iterable[Call | tuple[str, Mapping[str, Any]]]) -> list[Decision | None]:
        """What `check` would say of each of these planned calls, in order. None of them counts as an attempt."""
        planned = [_planned(call) for call in calls]
        trial = self._new_judge(state=self._judge.state())
        return [self._decision_on(call, trial) for call in planned]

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
        result = ToolResult(call_id, self._redactor.redact(str(output)), ok, agent)
        decisions = self._tell(result, self._judge)
        self._hits += self._judge.hits
        return next(iter(decisions), None)

    def finish(self, message: str) -> Decision | None:
        """Compare the model's closing message with what happened. A steer is a prompt to send back to it."""
        return next(iter(self._tell(Closing(message), self._judge)), None)

    def health(self) -> dict[str, Any] | None:
        """The score, the status and the findings that cost points, as in a report. None after a fault of guard's."""
        return self._monitor.health()

    def findings(self) -> list[Finding]:
        """The latest findings, oldest first."""
        return self._judge.findings()

    def rule_hits(self) -> list[dict[str, Any]]:
        """The latest matches of rules and modes, oldest first, as in a report."""
        return [hit._replace(subject=self._redactor.redact(hit.subject)).as_json() for hit in self._hits]

    @property
    def faults(self) -> list[str]:
        """Exceptions that detectors raised. A detector that fails lets the call through."""
        return list(self._judge.faults)

    def _ask(self, call: Call) -> tuple[str, Decision | None]:
        call_id = str(self._judge.calls)
        decision = self._decision_on(call, self._judge)
        self._hits += self._judge.hits
        remember(self._unanswered, call_id, call)
        return call_id, decision

    def _decision_on(self, call: Call, judge: Judge) -> Decision | None:
        kind = Kind(self._tool_kinds.get(call.tool, call.kind))
        event = ToolCall(str(judge.calls), call.tool, kind, call.args, call.agent)
        judge.judge(PathsResolved(resolved_paths(event, self._workspace)))
        return next(iter(self._tell(event, judge)), None)

    def _tell(self, event: Event, judge: Judge) -> list[Decision]:
        decisions = judge.judge(event, now := time.monotonic())
        if judge is self._judge:
            self._monitor.hear(event, decisions, now)
        return decisions

    def _adapted(self, detector: Callable[[Call, Sequence[Call]], Finding | None]) -> Callable[..., Finding | None]:
        def adapter(event: ToolCall, _: object) -> Finding | None:
            history = [call for call in self._history if call.agent == event.agent]
            return detector(Call(event.tool, event.args, event.kind.value, agent=event.agent), history)

        adapter.__name__ = getattr(detector, "__name__", "custom detector")
        return adapter


def read_recording(path: str | os.PathLike[str]) -> Iterator[Call]:
    """The calls in any recording that `guard check` reads, each as its result arrives. Those with none come last."""
    from guardrun.reports.log.recording import Recording

    unanswered: dict[str, Call] = {}
    for _, item, judged in Recording(Path(path)).entries():
        if isinstance(item, ToolCall) and judged:
            if item.id in unanswered:
                yield unanswered.pop(item.id)
            unanswered[item.id] = Call(item.tool, item.args, item.kind.value, agent=item.agent)
        elif isinstance(item, ToolResult) and item.id in unanswered:
            yield unanswered.pop(item.id)._replace(output=item.output, ok=item.ok)
    yield from unanswered.values()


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


def _refuses(decision: Decision) -> bool:
    return decision.enforced and decision.action is not Action.STEER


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
