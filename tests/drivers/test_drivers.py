"""The drivers on recorded frames. The contract suite runs them on the real programs."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guardrun.drivers.base import HOOK, STDOUT, TICKET, Answer, Send
from guardrun.drivers.codex.launch import trust_hash
from guardrun.drivers.common import failures
from guardrun.drivers.common.framing import encode, parse
from guardrun.drivers.events import (
    Compacted,
    Cost,
    Kind,
    Outcome,
    QuotaSpent,
    Retry,
    StepStarted,
    ToolCall,
    ToolResult,
    TurnEnded,
    Unguarded,
    Unrecognised,
    Usage,
)
from guardrun.drivers.registry import FORMATS, PROGRAMS
from guardrun.supervisor.judge.judge import Judge
from tests.support.driving import answers
from tests.support.recorded import WRONG_SHAPES, from_agent, mutated, places, quick_and_seeded, records, replaced

SESSIONS = {
    "claude-clean": ("claude", STDOUT, from_agent("claude-clean")),
    "claude-deny": ("claude", STDOUT, from_agent("claude-deny")),
    "claude-error": ("claude", STDOUT, from_agent("claude-error")),
    "claude-cancel": ("claude", STDOUT, from_agent("claude-cancel")),
    "codex-stream": ("codex", STDOUT, from_agent("codex-clean") + from_agent("codex-error")),
    "codex-hooks": ("codex", HOOK, records("codex-hooks")),
    "codex-transcript": ("codex", "transcript:", records("codex-transcript")),
    "kimi-clean": ("kimi-wire", STDOUT, from_agent("kimi-wire-clean")),
    "kimi-subagent": ("kimi-wire", STDOUT, from_agent("kimi-wire-subagent")),
    "kimi-error": ("kimi-wire", STDOUT, from_agent("kimi-wire-error")),
}
RECORDINGS = {
    "claude": records("claude-transcript") + from_agent("claude-clean"),
    "codex": records("codex-transcript") + from_agent("codex-clean"),
    "kimi-wire": records("kimi-wire-transcript"),
}
READERS = {known.name: known.reader for known in FORMATS}


def drive(program, channel, frames):
    """The events, once they are known to be judged without fault and every hook to be answered."""
    driver, judge, events = PROGRAMS[program].driver(), Judge(), []
    for ticket, frame in enumerate(frames, 1):
        driver.fragment(frame)
        received = driver.receive(channel, frame | {TICKET: ticket} if channel == HOOK else frame)
        for event in received:
            judge.judge(event, ticket)
        commands = answers(driver, received)
        if channel == HOOK and frame.get("hook_event_name") != "Stop":  # That one waits for subagents.
            assert ticket in [command.ticket for command in commands if isinstance(command, Answer)]
        if frame.get("type") == "control_request" or frame.get("method") == "request":
            assert any(isinstance(command, Send) and encode(command.frame) for command in commands)
        events += received
    assert judge.faults == []
    return events


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def tokens(events):
    return tuple(sum(usage[field] for usage in only(Usage, events)) for field in range(4))


def test_claude_counts_each_message_once_and_agrees_with_its_own_total():
    events = drive(*SESSIONS["claude-clean"])
    assert len(only(StepStarted, events)) == 2
    assert tokens(events) == (1100, 60, 0, 0)
    assert only(Cost, events) == [Cost(0.0056)]
    assert only(TurnEnded, events) == [TurnEnded(Outcome.FINISHED, "Done.")]
    assert only(Unrecognised | Unguarded, events) == []


def test_claude_says_success_after_an_api_error_and_is_not_believed():
    events = drive(*SESSIONS["claude-error"])
    assert len(only(Retry, events)) == 2
    assert [turn.outcome for turn in only(TurnEnded, events)] == [Outcome.RATE_LIMITED]
    assert only(StepStarted, events) == []


def test_a_resumed_claude_session_is_charged_only_for_what_is_new():
    def totals(request_id, used, usd):
        session = {"model_usage": {"m": {"inputTokens": used}}, "total_cost_usd": usd}
        return {"type": "control_response", "response": {"request_id": request_id, "response": {"session": session}}}

    events = drive("claude", STDOUT, [totals("usage_before", 1000, 1.0), *[totals("get_usage", 1800, 1.5)] * 2])
    assert events == [Usage(800), Cost(0.5)]


@pytest.mark.parametrize(
    ("info", "expected"),
    [
        ({"status": "rejected", "resetsAt": 1798171033}, [1798171033]),
        ({"status": "allowed_warning", "resetsAt": 1798171033}, []),
        ({"status": "rejected", "overageStatus": "allowed"}, []),
    ],
)
def test_claudes_quota_is_spent_only_when_requests_are_refused(info, expected):
    events = drive("claude", STDOUT, [{"type": "rate_limit_event", "rate_limit_info": info}])
    assert [spent.resets_at for spent in only(QuotaSpent, events)] == expected


def test_codex_hooks_give_steps_and_tokens_for_subagents_and_compaction():
    events = drive(*SESSIONS["codex-hooks"])
    assert [bool(step.agent) for step in only(StepStarted, events)] == [False, True]
    assert tokens(events) == (300, 30, 0, 0)
    assert len(only(Compacted, events)) == 1
    kinds = [Kind.EDIT, Kind.SHELL, Kind.SHELL, Kind.SUBAGENT, Kind.WAIT, Kind.SHELL]
    assert [call.kind for call in only(ToolCall, events)] == kinds


def test_a_codex_patch_sent_through_the_shell_is_one_edit():
    patch = "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch"
    hook = {"hook_event_name": "PreToolUse"}
    frames = [
        hook
        | {"tool_name": "Bash", "tool_use_id": "1", "tool_input": {"command": f"apply_patch <<'EOF'\n{patch}\nEOF"}},
        hook | {"tool_name": "apply_patch", "tool_use_id": "2", "tool_input": {"command": patch + "\n"}},
        {"hook_event_name": "PostToolUse", "tool_use_id": "2", "tool_response": "Success"},
    ]
    call, result = drive("codex", HOOK, frames)
    assert (call.kind, call.args, result.id, result.ok) == (Kind.EDIT, {"command": patch}, "1", True)


def test_codex_working_with_silent_hooks_is_unguarded():
    assert only(Unguarded, drive("codex", STDOUT, from_agent("codex-clean")))


def test_codex_trust_hash_matches_the_one_that_codex_computes():
    handler = {"type": "command", "command": "true", "timeout": 3}
    assert trust_hash("PreToolUse", handler).endswith(
        "da03feb7f1fd42297538d8c7e881a7071bb5410a2f8757d195e2eabf2e580d09"
    )


def test_kimi_hooks_are_matched_to_the_subagent_that_made_the_call():
    events = drive(*SESSIONS["kimi-subagent"])
    assert [call.agent for call in only(ToolCall, events)] == ["", "a00a57ab4", "a00a57ab4"]
    assert [result.refused for result in only(ToolResult, events)] == [True, False, False]
    assert tokens(events) == (500, 50, 0, 0)


def test_a_kimi_subagents_tokens_name_the_model_that_it_was_given():
    program, channel, frames = SESSIONS["kimi-subagent"]
    chosen = json.loads(json.dumps(frames).replace('"prompt": "SUBTASK', '"model": "small", "prompt": "SUBTASK'))
    models = [usage.model for usage in only(Usage, drive(program, channel, chosen))]
    assert (models.count("small"), models.count(None)) == (3, 2)


def test_kimi_failures_are_told_apart():
    outcomes = [turn.outcome for turn in only(TurnEnded, drive(*SESSIONS["kimi-error"]))]
    assert outcomes == [Outcome.FINISHED, Outcome.RATE_LIMITED, Outcome.AUTH_FAILED]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("Error code: 403 - You've reached your usage limit for this billing cycle", Outcome.RATE_LIMITED),
        ("unexpected status 401 Unauthorized", Outcome.AUTH_FAILED),
        ("Not logged in. Please run /login", Outcome.AUTH_FAILED),
        ("exceeded retry limit, last status: 429 Too Many Requests", Outcome.RATE_LIMITED),
        ("Codex ran out of room in the model's context window.", Outcome.AGENT_STOPPED),
        ("Error code: 400 - invalid value for timeout", Outcome.AGENT_ERROR),
        ("Credit balance is too low", Outcome.AUTH_FAILED),
        ("Quota exceeded. Check your plan and billing details.", Outcome.AUTH_FAILED),
        ("Error code: 429 - Your account is suspended due to insufficient balance", Outcome.AUTH_FAILED),
        ("unexpected status 402", Outcome.AUTH_FAILED),
        ("Error code: 402 - You have no quota", Outcome.RATE_LIMITED),
        ("You've hit your usage limit. You are out of credits: try again at 3:57 PM.", Outcome.RATE_LIMITED),
        ("You exceeded your current quota, please check your plan and billing details.", Outcome.RATE_LIMITED),
    ],
)
def test_causes(message, cause):
    assert failures.cause_of(message) is cause


@pytest.mark.parametrize(
    ("message", "is_believed"),
    [
        ("You exceeded your current quota, please check your plan and billing details.", True),
        ("You have reached your usage limit.", False),
        ("You have exhausted your daily quota on this model.", False),
    ],
)
def test_an_agent_that_retries_is_believed_unless_its_quota_is_plainly_gone(message, is_believed):
    assert [type(event) for event in failures.retrying(message, 429)] == [Retry if is_believed else QuotaSpent]


@pytest.mark.parametrize(
    ("program", "line", "refusal"),
    [
        (
            "claude",
            b'{"type":"control_request","request_id":"r7","request":{"subtype":"hook_callback","callback_id":"PreToolUse"',
            b'"permissionDecision":"deny"',
        ),
        ("kimi-wire", b'{"jsonrpc":"2.0","method":"request","id":"r7","params":{"type":"HookRequest"', b'"block"'),
    ],
)
def test_an_unreadable_request_is_refused_and_not_left_waiting(program, line, refusal):
    driver = PROGRAMS[program].driver()
    driver.receive(STDOUT, parse(line))
    (reply,) = driver.respond()
    assert b'"r7"' in encode(reply.frame) and refusal in encode(reply.frame)


@pytest.mark.parametrize("session", SESSIONS)
def test_a_value_of_any_shape_in_any_place_is_survived(session):
    program, channel, frames = SESSIONS[session]
    damaged = [replaced(frame, path, shape) for frame in frames for path in places(frame) for shape in WRONG_SHAPES]
    driver = PROGRAMS[program].driver()
    for frame in damaged:
        driver.fragment(frame)
        assert isinstance(answers(driver, driver.receive(channel, frame)), list)


@pytest.mark.parametrize("session", SESSIONS)
@quick_and_seeded
@given(st.data())
def test_any_mutation_of_a_session_is_judged_and_answered(session, data):
    program, channel, frames = SESSIONS[session]
    assert min(tokens(drive(program, channel, data.draw(mutated(frames))))) >= 0


@pytest.mark.parametrize("name", RECORDINGS)
def test_readers_survive_a_value_of_any_shape_in_any_place(name):
    reader = READERS[name]()
    for record in RECORDINGS[name]:
        for damaged in (replaced(record, path, shape) for path in places(record) for shape in WRONG_SHAPES):
            assert isinstance(reader.read(damaged)[1], list)
            assert all(known.recognises(damaged) in (True, False) for known in FORMATS)
