from typing import Any

import pytest

from guardrun.drivers.events import Kind, ToolCall, ToolResult
from guardrun.drivers.trace import TraceReader, recognises


def types_of(*records: dict[str, Any]) -> list[str]:
    reader = TraceReader()
    return [type(event).__name__ for record in records for event in reader.read(record)[1]]


@pytest.mark.parametrize(
    ("first", "known"),
    [({"type": "run"}, True), ({"type": "call", "tool": "sh"}, True), ({"type": "system"}, False), ({}, False)],
)
def test_recognises(first: dict[str, Any], known: bool) -> None:
    assert recognises(first) == known


def test_a_call_record_is_a_call_and_its_result() -> None:
    record = {"type": "call", "tool": "sh", "kind": "shell", "args": {"command": "ls"}, "agent": "helper"}
    now, events = TraceReader().read({**record, "ok": False, "output": "no", "output_sha": "abc", "t": 1.5})
    assert now == 1.5
    assert events[1:] == [
        ToolCall("call-0", "sh", Kind.SHELL, {"command": "ls"}, "helper"),
        ToolResult("call-0", "no", False, "helper", digest="abc"),
    ]


def test_a_message_and_the_call_after_it_are_one_step() -> None:
    text, call = {"type": "text", "text": "hi"}, {"type": "call", "tool": "sh"}
    assert types_of(text, call, call) == ["StepStarted", "Text", "ToolCall", "StepStarted", "ToolCall"]


def test_the_other_records() -> None:
    records = [{"type": "run", "task": "fix"}, {"type": "compaction"}, {"type": "closing", "text": "ok"}, {"type": "x"}]
    assert types_of(*records) == ["SessionStarted", "Prompted", "Compacted", "Closing", "Unrecognised"]


def test_fields_of_the_wrong_type_read_as_empty() -> None:
    now, events = TraceReader().read({"type": "call", "tool": 3, "kind": [], "args": "ls", "ok": "yes", "t": "soon"})
    assert (now, events[1:]) == (None, [ToolCall("call-0", "", Kind.OTHER, {})])
