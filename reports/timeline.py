"""A recording as rows: one for each call, message and event worth reading, with guard's decisions attached."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from guardrun.drivers.events import (
    MAIN,
    Action,
    Compacted,
    ContextReset,
    Decision,
    Event,
    Outcome,
    Prompted,
    QuotaSpent,
    Retry,
    StepStarted,
    SubagentStarted,
    Text,
    ToolCall,
    ToolResult,
    TurnEnded,
    Unguarded,
)
from guardrun.drivers.shapes import Json, remember
from guardrun.reports.logreader import Entry, Note
from guardrun.reports.plain import subject
from guardrun.reports.report import intervention

_KEPT = 2000  # Characters of a message or an output.


@dataclass(slots=True)
class Row:
    time: float | None
    kind: str  # task, say, think, call, note or guard
    text: str
    agent: str = MAIN
    tool: str | None = None
    call_index: int | None = None
    status: str | None = None  # Of a call: ok, failed, refused, or done if the agent did not say.
    output: str = ""
    decisions: list[Decision] = field(default_factory=list)

    def as_json(self) -> Json:
        row: Json = {"t": self.time, "kind": self.kind, "agent": self.agent or None, "text": self.text}
        if self.kind == "call":
            row |= {"tool": self.tool, "call_index": self.call_index, "status": self.status, "output": self.output}
        return row | {"decisions": [intervention(decision) for decision in self.decisions]}


def rows_of(entries: Iterable[Entry]) -> list[Row]:
    timeline = Timeline()
    for entry in entries:
        timeline.add(entry)
    return timeline.rows


class Timeline:
    def __init__(self) -> None:
        self.rows: list[Row] = []
        self._calls = 0
        self._open: dict[str, Row] = {}
        self._speaking: dict[str, Row] = {}  # By agent: the row that further fragments join.
        self._deciding: Row | None = None

    def add(self, entry: Entry) -> None:
        time, item = entry.time, entry.item
        match item:
            case ToolCall() if entry.judged:
                self._deciding = Row(time, "call", subject(item, _KEPT), item.agent, item.tool, self._calls)
                self._calls += 1
                self._speaking.pop(item.agent, None)
                remember(self._open, item.id, self._deciding)
                self.rows.append(self._deciding)
            case ToolResult() if row := self._open.pop(item.id, None):
                self._deciding = self._deciding if row is self._deciding else None
                if row.status != "refused":
                    row.status = "refused" if item.refused else {True: "ok", False: "failed", None: "done"}[item.ok]
                    row.output = _shortened(item.output)
            case Decision():
                self._decide(time, item)
            case Text() if item.text:
                self._say(time, item)
            case StepStarted():
                self._speaking.pop(item.agent, None)
                self._deciding = None
            case Prompted():
                self.rows.append(Row(time, "task", _shortened(item.text)))
            case _ if entry.judged and (note := _note(item)):
                self._deciding = None
                self.rows.append(Row(time, "note", note, getattr(item, "agent", MAIN)))

    def _decide(self, time: float | None, decision: Decision) -> None:
        row = self._deciding
        if row is None or row.call_index != decision.call_index or decision.detector == "gate":
            row = Row(time, "guard", "", decision.agent)
            self.rows.append(row)
        elif decision.action is not Action.STEER and decision.enforced and row.status is None:
            row.status = "refused"
        row.decisions.append(decision)

    def _say(self, time: float | None, said: Text) -> None:
        kind, row = "think" if said.thinking else "say", self._speaking.get(said.agent)
        if row is None or row.kind != kind:
            row = Row(time, kind, "", said.agent)
            remember(self._speaking, said.agent, row)
            self.rows.append(row)
        row.text += said.text[: _KEPT - len(row.text)]


def _note(item: Event | Note) -> str | None:
    match item:
        case Note():
            return item.text
        case Retry():
            return f"Model request failed, retrying: {item.detail}"
        case QuotaSpent() | Unguarded():
            return item.detail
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
