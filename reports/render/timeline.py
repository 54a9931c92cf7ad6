"""A recording as rows: one for each call, message and event worth reading, with guard's decisions attached."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from guardrun.drivers.common.framing import encode
from guardrun.drivers.common.shapes import Json, remember
from guardrun.drivers.events import (
    MAIN,
    Compacted,
    ContextFill,
    ContextReset,
    Decision,
    Event,
    Outcome,
    Prompted,
    QuotaSpent,
    Retry,
    Source,
    StepStarted,
    SubagentStarted,
    Text,
    ToolCall,
    ToolResult,
    TurnEnded,
    Unguarded,
    Usage,
    UserSaid,
)
from guardrun.reports.log.reader import Briefed, Entry, Note, UserSteered, UserStopped
from guardrun.reports.plain import one_line, subject
from guardrun.reports.report import intervention

_KEPT = 2000  # Characters of a message or an output.

HidesFailure = Callable[[ToolCall, ToolResult], bool]
"""Whether a call failed although its status does not say so, as in `pytest | tail`."""


@dataclass(slots=True)
class Row:
    time: float | None
    kind: str  # task, user, say, think, call, note or guard
    text: str
    agent: str = MAIN
    tool: str | None = None
    call_index: int | None = None
    status: str | None = None  # Of a call: ok, failed, refused, or done if the agent did not say. Of a fault: failed.
    output: str = ""
    decisions: list[Decision] = field(default_factory=list)
    arguments: str = ""
    identity: int | None = None  # Equal for calls that ask for the same thing.
    parent: str = MAIN  # Of its agent.
    depth: int = 0
    in_full: bool = False  # It explains what follows, so it is not cut to the screen.

    @property
    def number(self) -> str:
        return "" if self.call_index is None else f"#{self.call_index}"

    def as_json(self) -> Json:
        row: Json = {"t": self.time, "kind": self.kind, "agent": self.agent or None, "text": self.text}
        if self.kind == "call":
            row |= {"tool": self.tool, "call_index": self.call_index, "status": self.status, "output": self.output}
        return row | {"decisions": [intervention(decision) for decision in self.decisions]}


class ChartPoint(NamedTuple):
    time: float
    tokens: int


class Timeline:
    def __init__(
        self, entries: Iterable[Entry] = (), workspace: str = "", hides_failure: HidesFailure | None = None
    ) -> None:
        self.workspace, self._hides_failure = workspace, hides_failure
        self.rows: list[Row] = []
        self.calls = 0
        self.tokens: list[ChartPoint] = []  # Running totals.
        self.context: list[ChartPoint] = []  # Of the main agent.
        self._open: dict[str, tuple[Row, ToolCall]] = {}
        self._speaking: dict[str, Row] = {}  # By agent: the row that further fragments join.
        self._deciding: Row | None = None
        self._answered: Row | None = None  # The call whose result is the latest entry.
        self._families: dict[str, tuple[str, int]] = {MAIN: (MAIN, 0)}  # Each agent's parent and depth.
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> None:
        time, item = entry.time, entry.item
        self._answered = self._answered if isinstance(item, Decision) else None
        match item:
            case ToolCall() if entry.judged:
                self._call(time, item)
            case ToolResult():
                self._result(item, judged=entry.judged)
            case Decision():
                self._decide(time, item)
            case Text() if item.text:
                self._say(time, item)
            case StepStarted():
                self._speaking.pop(item.agent, None)
                self._deciding = None
            case Prompted() | UserSteered() | UserStopped():
                self._append(_users_row(time, item))
            case Usage() if time is not None:
                self.tokens.append(ChartPoint(time, (self.tokens[-1].tokens if self.tokens else 0) + sum(item[:4])))
            case ContextFill(agent="") if time is not None:
                self.context.append(ChartPoint(time, item.tokens))
            case _ if entry.judged:
                self._remark(time, item)

    def _result(self, result: ToolResult, *, judged: bool) -> None:
        if result.id not in self._open:
            return
        row, call = self._open.pop(result.id)
        self._answered = row
        if row is self._deciding:
            self._deciding = None
        if row.status != "refused" and (judged or result.ok):  # A stop cuts a call off; it did not fail.
            row.status = "refused" if result.refused else {True: "ok", False: "failed", None: "done"}[result.ok]
            if row.status in ("ok", "done") and self._hides_failure and self._hides_failure(call, result):
                row.status = "failed"
            row.output = _shortened(result.output)

    def _remark(self, time: float | None, item: Event | Note) -> None:
        if not (note := _note(item)):
            return
        self._deciding = None
        if isinstance(item, SubagentStarted):
            self._families.setdefault(item.agent, (item.parent, self._family(item.parent)[1] + 1))
        status = "failed" if isinstance(item, Retry | QuotaSpent | Unguarded | TurnEnded) else None
        self._append(
            Row(time, "note", note, getattr(item, "agent", MAIN), status=status, in_full=isinstance(item, Briefed))
        )

    def _family(self, agent: str) -> tuple[str, int]:
        return self._families.get(agent, (MAIN, 1))

    def _append(self, row: Row) -> None:
        row.parent, row.depth = self._family(row.agent)
        self.rows.append(row)

    def _call(self, time: float | None, call: ToolCall) -> None:
        row = self._deciding = Row(
            time, "call", subject(call, _KEPT, self.workspace), call.agent, call.tool, self.calls
        )
        arguments = {
            name: value if isinstance(value, str) else encode(value).decode() for name, value in call.args.items()
        }
        row.arguments = _shortened("\n".join(f"{name}: {value}" for name, value in arguments.items()))
        arguments.pop("description", None)  # A model rewords it each time.
        row.identity = hash((call.tool, *sorted(arguments.items())))
        self.calls += 1
        self._speaking.pop(call.agent, None)
        remember(self._open, call.id, (row, call))
        self._append(row)

    def _decide(self, time: float | None, decision: Decision) -> None:
        row = self._deciding or (self._answered if decision.source is Source.DETECTOR else None)
        if row is None or row.call_index != decision.call_index or decision.source is Source.GATE:
            row = Row(time, "guard", "", decision.agent)
            self._append(row)
        elif decision.refuses and row.status is None:
            row.status = "refused"
        row.decisions.append(decision)

    def _say(self, time: float | None, said: Text) -> None:
        kind, row = "think" if said.thinking else "say", self._speaking.get(said.agent)
        if row is None or row.kind != kind:
            row = Row(time, kind, "", said.agent)
            remember(self._speaking, said.agent, row)
            self._append(row)
        row.text += said.text[: _KEPT - len(row.text)]


def _users_row(time: float | None, item: Prompted | Note) -> Row:
    if isinstance(item, Prompted):
        return Row(time, "task", _shortened(item.text))
    return Row(time, "user", item.text, in_full=True)


def _note(item: Event | Note) -> str | None:
    match item:
        case Briefed():
            return f"Briefing: {item.text}"
        case Note():
            return item.text
        case Retry():
            return f"Model request failed, retrying: {item.detail}"
        case QuotaSpent() | Unguarded():
            return item.detail
        case UserSaid():
            return f"Delivered to the model: {one_line(item.text, 60)}"
        case Compacted():
            return "Context compacted."
        case ContextReset():
            return "Fresh context."
        case SubagentStarted():
            return f"Subagent {item.agent} started."
        case TurnEnded() if item.outcome is not Outcome.FINISHED:
            return f"{item.outcome}: {item.detail}"
    return None


def _shortened(content: str) -> str:
    return content if len(content) <= _KEPT else f"{content[: _KEPT // 2]}\n…\n{content[-_KEPT // 2 :]}"
