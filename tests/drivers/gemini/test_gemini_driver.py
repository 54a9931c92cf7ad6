"""Gemini CLI's driver, on a recorded run and on endings that are hard to bring about."""

import signal

import pytest

from guardrun.drivers.base import EXIT, HOOK, STDERR, STDOUT, TICKET, Signal
from guardrun.drivers.common.framing import parse
from guardrun.drivers.events import (
    MAIN,
    Compacted,
    Outcome,
    Prompted,
    Retry,
    StepStarted,
    SubagentEnded,
    SubagentStarted,
    ToolCall,
    ToolResult,
    TurnEnded,
    Unguarded,
    Unrecognised,
    Usage,
)
from guardrun.drivers.gemini.recordings import GeminiReader
from guardrun.drivers.gemini.tools import tool_call, tool_result
from tests.support.driving import TASK, Driven, damaged, read_all
from tests.support.recorded import records

RUN = records("gemini-run")
SUCCESS = {"type": "result", "status": "success"}
MAIN_FILE = "transcript:"


@pytest.fixture
def gemini():
    """In its first model request."""
    driven = Driven("gemini")
    driven.hook("BeforeModel")
    return driven


def test_a_recorded_run():
    run = Driven("gemini").play(RUN)
    (subagent,) = run.seen(SubagentStarted)

    assert [step.agent for step in run.seen(StepStarted)] == [MAIN] * 3 + [subagent.agent] * 2 + [MAIN] * 5
    assert [call.tool for call in run.seen(ToolCall) if call.agent] == ["run_shell_command", "complete_task"]
    assert sorted(result.id for result in run.seen(ToolResult)) == sorted(call.id for call in run.seen(ToolCall))
    assert [result.refused for result in run.seen(ToolResult)][:2] == [False, True]  # The second wrote a Makefile.
    assert sum(usage.input_tokens for usage in run.seen(Usage)) == 1000
    assert run.seen(SubagentEnded) == [SubagentEnded(subagent.agent)]
    assert run.seen(TurnEnded) == [TurnEnded(Outcome.FINISHED, "All tests pass.")]
    assert run.seen(Unguarded | Unrecognised) == []


def test_a_result_that_is_lost_at_exit_is_not_missed():
    rows = [row for row in RUN if row["frame"].get("type") != "result"]
    assert Driven("gemini").play(rows).seen(TurnEnded) == [TurnEnded(Outcome.FINISHED, "All tests pass.")]


def test_success_after_its_loop_breaker_is_not_believed(gemini):
    gemini.feed(STDOUT, {"type": "error", "severity": "warning", "message": "Loop detected, stopping execution"})
    gemini.hook("AfterAgent")
    gemini.feed(STDOUT, SUCCESS)
    assert [(turn.outcome, turn.looped) for turn in gemini.seen(TurnEnded)] == [(Outcome.AGENT_STOPPED, True)]


def test_success_straight_after_a_call_is_not_believed(gemini):
    gemini.feed(MAIN_FILE, {"type": "gemini", "id": "m", "toolCalls": [{"id": "c", "name": "glob"}]})
    gemini.hook("AfterAgent")
    gemini.feed(STDOUT, SUCCESS)
    assert [turn.outcome for turn in gemini.seen(TurnEnded)] == [Outcome.AGENT_STOPPED]


@pytest.mark.parametrize(("code", "outcomes"), [(41, [Outcome.AUTH_FAILED]), (0, []), (1, [])])
def test_an_exit_with_no_result(code, outcomes, gemini):
    gemini.feed(EXIT, {"code": code})
    assert [turn.outcome for turn in gemini.seen(TurnEnded)] == outcomes


def test_a_retry_is_not_a_step(gemini):
    gemini.feed(STDERR, {"text": "Attempt 1 failed with status 429. Retrying with backoff..."})
    gemini.hook("BeforeModel")
    assert ([retry.cause for retry in gemini.seen(Retry)], len(gemini.seen(StepStarted))) == ([Outcome.RATE_LIMITED], 1)


def test_thinking_and_routing_tokens_are_counted_once(gemini):
    message = {"type": "gemini", "id": "m", "tokens": {"input": 100, "cached": 60, "output": 10, "total": 130}}
    gemini.feed(MAIN_FILE, message)
    gemini.feed(MAIN_FILE, message)
    gemini.feed(STDOUT, SUCCESS | {"stats": {"input_tokens": 107, "cached": 60, "total_tokens": 140}})
    assert gemini.seen(Usage) == [Usage(40, 30, 60), Usage(7, 3)]


def test_a_new_summary_is_one_compaction(gemini):
    for summary in ("first", "first", "second"):
        gemini.hook(
            "BeforeModel", llm_request={"messages": [{"content": f"<state_snapshot>{summary}</state_snapshot>"}]}
        )
    assert len(gemini.seen(Compacted)) == 2


def test_a_command_that_no_hook_asked_about_is_unguarded():
    assert Driven("gemini").play(row for row in RUN if "tool_input" not in row["frame"]).seen(Unguarded)


def test_an_unreadable_call_is_refused(gemini):
    (answer,) = gemini.feed(HOOK, parse(b'{"hook_event_name":"BeforeTool","tool_input":') | {TICKET: 7})
    assert (answer.ticket, answer.frame["decision"]) == (7, "deny")


def test_it_is_never_interrupted_in_a_request_which_would_erase_its_session(gemini):
    assert gemini.driver.cancel() == [Signal(signal.SIGKILL)]
    gemini.hook("BeforeTool", tool_name="run_shell_command")
    assert gemini.driver.cancel() == [Signal(signal.SIGINT)]
    gemini.driver.receive(HOOK, {"hook_event_name": "BeforeModel"})
    assert gemini.driver.cancel() == []


def test_no_request_starts_after_a_cancel(gemini):
    gemini.driver.cancel()
    assert gemini.hook("BeforeModel")[0].frame["continue"] is False


@pytest.mark.parametrize(
    ("said", "output", "ok"),
    [
        ("Output: hi\nProcess Group PGID: 7", "hi", True),
        ("Output: (empty)\nExit Code: 3\nBackground PIDs: 8, 9\nProcess Group PGID: 7", "", False),
        ("Output: Exit Code: 3\nmore\nProcess Group PGID: 7", "Exit Code: 3\nmore", True),
        ("Output: half\nSignal: 9\nProcess Group PGID: 7", "half", False),
        ("Command was cancelled by user.", "Command was cancelled by user.", False),
    ],
)
def test_a_commands_status_is_read_from_its_text(said, output, ok):
    call = tool_call("c", "run_shell_command", {}, MAIN)
    result = tool_result(call, {"llmContent": f"<untrusted_context>\n{said}\n</untrusted_context>"})
    assert (result.output, result.ok) == (output, ok)


def test_installed_hooks_can_tell_a_run_under_github_sha():
    launch = Driven("gemini", TASK._replace(env={"HOME": "/home/user", "GUARD_RUN": "run-1"})).launch
    assert launch.env["GEMINI_CLI_GUARD_RUN"] == "run-1"


def test_a_transcript_gives_each_call_once():
    events = read_all(GeminiReader(), "gemini-transcript")
    assert next(event for event in events if isinstance(event, Prompted)).text == "Do it."
    oks = [event.ok for event in events if isinstance(event, ToolResult)]
    assert oks == [True, False, True, False, False, False, False, True]
    assert sum(isinstance(event, ToolCall) for event in events) == len(oks)


def test_a_value_of_any_shape_in_any_place_is_survived():
    assert Driven("gemini").play(damaged(RUN)).seen(TurnEnded)
    reader, rows = GeminiReader(), [{"channel": "", "frame": record} for record in records("gemini-transcript")]
    assert [event for row in damaged(rows) for event in reader.read(row["frame"])[1]]
