"""Kimi Code's driver, on a recorded run and on races that are hard to bring about."""

import tomllib

import pytest

from guardrun.drivers.base import DISCONNECTED, HTTP, SOCKET, Answer, Disconnect, HttpRequest, Publish
from guardrun.drivers.events import (
    MAIN,
    Outcome,
    Pending,
    StepStarted,
    Text,
    ToolCall,
    ToolResult,
    TurnEnded,
    Unguarded,
    Unrecognised,
    Usage,
)
from guardrun.drivers.kimi.code_recordings import CodeReader
from guardrun.drivers.kimi.web_launch import with_hooks
from guardrun.reports.redaction.redactor import Redactor
from guardrun.reports.redaction.scrubbing import Rejoiner
from tests.support.driving import Driven, damaged, read_all
from tests.support.recorded import records

RUN = records("kimi-code-run")
FIRST_STEP = next(index for index, row in enumerate(RUN) if row["frame"].get("type") == "turn.step.started")


def event(kind, /, **payload):
    return {"type": kind, "payload": {"agentId": "main", **payload}}


@pytest.fixture
def kimi():
    """In its first model request."""
    return Driven("kimi-code").play(RUN[: FIRST_STEP + 1])


def test_a_recorded_run():
    run = Driven("kimi-code").play(RUN)

    assert [step.agent for step in run.seen(StepStarted)] == [MAIN] * 3 + ["agent-0"] * 2 + [MAIN] * 5
    assert [call.args["command"] for call in run.seen(ToolCall) if call.agent] == ["echo hi; exit 3"]
    assert len({result.output for result in run.seen(ToolResult)[-4:-1]}) == 1  # The third carries a reminder.
    assert sum(usage.input_tokens for usage in run.seen(Usage)) == 1000
    assert run.seen(TurnEnded) == [TurnEnded(Outcome.FINISHED, "All tests pass.")]
    assert run.seen(Unguarded | Unrecognised) == []


@pytest.mark.parametrize(
    ("channel", "frame", "outcome", "words"),
    [
        (SOCKET, event("server_hello", protocol_version=3), Outcome.AGENT_ERROR, "speaks protocol 3"),
        (SOCKET, event("ack", accepted=[]), Outcome.AGENT_ERROR, "events"),
        (SOCKET, {DISCONNECTED: "reset"}, Outcome.AGENT_ERROR, "reset"),
        (HTTP, {"request": "config", "code": 0}, Outcome.AUTH_FAILED, "kimi login"),
        (HTTP, {"request": "create", "code": 40001, "msg": "no such folder"}, Outcome.AGENT_ERROR, "no such folder"),
    ],
)
def test_a_failed_handshake_says_why_and_goes_no_further(channel, frame, outcome, words):
    kimi = Driven("kimi-code")
    assert kimi.feed(channel, frame) == []
    (ended,) = kimi.seen(TurnEnded)
    assert ended.outcome is outcome and words in ended.detail


@pytest.mark.parametrize(
    "replies",
    [[{"request": "queue", "error": "reset"}], [{"request": "queue", "data.prompt_id": "p"}, {"request": "steer"}]],
)
def test_a_call_is_held_until_its_steer_has_landed_or_failed(replies, kimi):
    commands = kimi.hook("PreToolUse", "Try another way.", ticket=5)
    assert commands[0].body["content"][0]["text"] == "Try another way."
    for reply in replies:
        assert [type(command) for command in commands] == [HttpRequest]
        commands = kimi.feed(HTTP, commands[0].tag | reply)
    assert commands == [Answer(5)]


@pytest.mark.parametrize(("reply", "waiting"), [({"error": "reset"}, 1), ({"data.prompt_id": "p"}, 0)])
def test_the_users_words_wait_again_if_the_server_did_not_take_them(reply, waiting, kimi):
    kimi.driver.mailbox.add_users_words("Hello.")
    (queue,) = kimi.hook("PreToolUse")
    kimi.feed(HTTP, queue.tag | reply)
    assert kimi.driver.mailbox.users_words_waiting == waiting


def test_after_a_cancel_calls_are_refused_once_the_abort_has_landed(kimi):
    (abort,) = kimi.driver.cancel()
    assert kimi.hook("PreToolUse", ticket=5) == []
    (answer,) = kimi.feed(HTTP, abort.tag)
    assert (answer.ticket, answer.frame["hookSpecificOutput"]["permissionDecision"]) == (5, "deny")
    assert kimi.feed(SOCKET, event("turn.started")) == [abort]
    assert isinstance(kimi.driver.close()[0], Disconnect)


def test_pings_are_answered(kimi):
    ping = {"type": "ping", "payload": {"nonce": "n"}}
    assert kimi.feed(SOCKET, ping) == [Publish(ping | {"type": "pong"})]


def test_a_resumed_session_is_charged_only_for_what_is_new():
    kimi = Driven("kimi-code")
    kimi.hook("UserPromptSubmit")
    kimi.feed(SOCKET, event("agent.status.updated", usage={"total": {"inputOther": 1000}}))
    kimi.feed(SOCKET, event("turn.step.started"))
    kimi.feed(SOCKET, event("agent.status.updated", usage={"total": {"inputOther": 1800}}))
    assert kimi.seen(Usage) == [Usage(800)]


def test_tokens_name_the_model_behind_each_agents_alias(kimi):
    models = {"main-1.5": "large", "quick": "small"}
    kimi.feed(HTTP, {"request": "config", "code": 0, "model": "main-1.5", "data.models.*.model": models})
    for agent, alias in (("main", "main-1.5"), ("agent-0", "quick"), ("agent-1", "unlisted")):
        kimi.feed(SOCKET, event("turn.step.started", agentId=agent))
        kimi.feed(SOCKET, event("agent.status.updated", agentId=agent, model=alias, usage={"total": {"output": 1}}))
    assert [usage.model for usage in kimi.seen(Usage)] == ["large", "small", "unlisted"]


def test_a_background_task_is_pending_until_the_agent_has_heard_of_its_end(kimi):
    task, ended = {"taskId": "t", "kind": "agent"}, event("turn.ended", reason="completed")
    frames = [event("task.started", info=task), ended, event("task.terminated", info=task), event("turn.step.started")]
    for frame in [*frames, ended]:
        kimi.feed(SOCKET, frame)
    assert kimi.seen(Pending) == [Pending(1), Pending(1), Pending(busy=True), Pending()]


def test_a_command_that_no_hook_asked_about_is_unguarded():
    assert Driven("kimi-code").play(row for row in RUN if "tool_input" not in row["frame"]).seen(Unguarded)


def test_the_end_of_a_thought_stays_out_of_the_answer(kimi):
    rejoiner = Rejoiner(Redactor(set()), kimi.driver.fragment)
    frames = [event("thinking.delta", delta="I wonder"), event("assistant.delta", delta="It is done")]
    for frame in [*frames, event("turn.ended", reason="completed")]:
        for piece in rejoiner.feed(frame):
            kimi.feed(SOCKET, piece)
    assert "".join(said.text for said in kimi.seen(Text) if said.thinking) == "I wonder"
    assert kimi.seen(TurnEnded)[0].final_message == "It is done"


@pytest.mark.parametrize("config", ["", "hooks = []", 'a = 1\r\n[[hooks]]\r\nevent = "Stop"\r\n[b."c.d"]\r\ne = "é"'])
def test_guards_hooks_come_after_the_users_settings(config):
    before, after = tomllib.loads(config), tomllib.loads(with_hooks("'/a b/relay' \"x\"", config))
    *users, _, ours = after.pop("hooks")
    assert after.pop("tools") == {"disabled": ["CronCreate", "CreateGoal"]}
    assert (users, after, ours["command"]) == (before.pop("hooks", []), before, "'/a b/relay' \"x\"")


def test_a_transcript_gives_calls_results_and_endings():
    events = read_all(CodeReader(), "kimi-code-transcript")
    assert [each.ok for each in events if isinstance(each, ToolResult)] == [True] * 3 + [False] * 4 + [True]
    endings = [each.final_message for each in events if isinstance(each, TurnEnded)]
    assert endings == ["All tests pass.", "I did not run tests."]


def test_a_value_of_any_shape_in_any_place_is_survived():
    assert Driven("kimi-code").play(damaged(RUN)).seen(TurnEnded)
    reader, rows = CodeReader(), [{"channel": "", "frame": record} for record in records("kimi-code-transcript")]
    assert [each for row in damaged(rows) for each in reader.read(row["frame"])[1]]


@pytest.mark.parametrize(("first_hook", "mode"), [("PreToolUse", "auto"), (None, "manual")])
def test_calls_wait_for_an_approval_where_its_configuration_lists_no_hook(first_hook, mode):
    kimi = Driven("kimi-code")
    kimi.feed(HTTP, {"request": "config", "code": 0, "data.default_model": "m", "data.hooks.0.event": first_hook})
    (prompt,) = kimi.feed(SOCKET, {"type": "ack", "payload": {"accepted": ["session"]}})

    assert prompt.body["permission_mode"] == mode
