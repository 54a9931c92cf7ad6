"""What the driver does alike for every agent that speaks the protocol. Each frame that it sends must fit the schema."""

import gzip
import json
from functools import cache
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator, ValidationError

from guardrun.drivers.acp import frames
from guardrun.drivers.acp.tally import UsageTally
from guardrun.drivers.base import HOOK, STDOUT, TICKET, CloseInput, Send
from guardrun.drivers.common.framing import parse
from guardrun.drivers.common.jsonc import settings_in
from guardrun.drivers.events import Outcome, StepStarted, ToolCall, TurnEnded, Unguarded, Usage
from guardrun.drivers.registry import PROGRAMS
from tests.drivers.acp.recorded import launches
from tests.support.driving import TASK, Driven, damaged

SCHEMA = json.loads(gzip.decompress((Path(__file__).parent / "schema/schema.json.gz").read_bytes()))
OPTIONS = [{"optionId": f"id-{kind}", "kind": kind, "name": kind} for kind in ("allow_once", "reject_once")]
on_every_profile = pytest.mark.parametrize("program", [name for name in PROGRAMS if PROGRAMS[name].mode == "acp"])


@cache
def validator(name):
    return Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": SCHEMA["$defs"]} if name else SCHEMA)


def check(frame, in_reply_to=""):
    """The schema of a whole message lets any extension through, so its content is held to its method's own."""
    validator("").validate(frame)
    for name, definition in SCHEMA["$defs"].items():
        is_reply = name.endswith("Response")
        if (
            definition.get("x-method") == (in_reply_to if is_reply else frame.get("method", ""))
            and "error" not in frame
        ):
            validator(name).validate(frame["result" if is_reply else "params"])
            return
    assert "method" not in frame, "guard asks nothing that is not in the protocol"


class Talk(Driven):
    def __init__(self, program, **task):
        super().__init__(program, TASK._replace(**task))
        self.sent = []
        self.note(self.launch.opening)

    def note(self, commands, in_reply_to=""):
        for command in commands:
            if isinstance(command, Send):
                check(command.frame, in_reply_to)
                self.sent.append(command.frame)
        return commands

    def feed(self, channel, frame, advice=None):
        return self.note(super().feed(channel, frame, advice), frame.get("method", ""))

    def answer(self, **outcome):
        asked = next(frame for frame in reversed(self.sent) if "method" in frame and "id" in frame)
        return self.feed(STDOUT, {"id": asked["id"], **outcome})

    def prompted(self):
        self.answer(result={"protocolVersion": 1})
        self.feed(HOOK, {TICKET: 1})
        while self.sent[-1]["method"] != "session/prompt":
            self.answer(result={"sessionId": "s"})
        return self

    def ask_permission(self):
        params = {"sessionId": "s", "toolCall": {"toolCallId": "c"}, "options": OPTIONS}
        (reply,) = self.feed(STDOUT, {"id": 0, "method": frames.PERMISSION, "params": params})
        return reply.frame["result"]["outcome"]


@pytest.mark.parametrize(
    ("frame", "in_reply_to"),
    [
        (frames.request("1", "session/new", {"cwd": "/w"}).frame, ""),
        (frames.reply(1, {"outcome": {"outcome": "selected"}}).frame, frames.PERMISSION),
    ],
)
def test_a_frame_that_lacks_a_field_would_be_noticed(frame, in_reply_to):
    with pytest.raises(ValidationError):
        check(frame, in_reply_to)


@on_every_profile
def test_the_answers_to_a_real_session_fit_the_schema(program):
    talk = Talk(program, model="some/model").play(launches(program)[0])
    talk.note(talk.driver.cancel())

    assert {"initialize", "session/new", "session/prompt", "session/cancel"} <= {f.get("method") for f in talk.sent}


@on_every_profile
def test_the_history_of_a_loaded_session_is_not_counted_again(program):
    rows = launches(program)[-1]
    talk = Talk(program, resume=True).play(rows)
    opened = next(index for index, row in enumerate(rows) if str(row["frame"].get("id")).startswith("open:"))
    replayed = [row for row in rows[:opened] if row["frame"].get("method") == frames.UPDATE]

    assert talk.sent[1]["method"] == "session/load" and "tool_call" in json.dumps(replayed)
    assert (len(talk.seen(StepStarted)), len(talk.seen(ToolCall))) == (2, 1)
    assert [usage[:2] for usage in talk.seen(Usage)] == [(100, 10)] * 2
    assert talk.seen(TurnEnded) == [TurnEnded(Outcome.FINISHED, "Mended.")]


@on_every_profile
def test_a_value_of_any_shape_in_any_place_is_survived(program):
    def kind(row):
        frame, params = row["frame"], row["frame"].get("params", {})
        marks = (frame.get("hook"), frame.get("event"), params.get("type"), params.get("update", {}).get("status"))
        return str([*frame, *marks, params.get("update", {}).get("sessionUpdate")])

    driven = Driven(program).play(launches(program)[0])
    for row in {kind(row): row for row in launches(program)[0]}.values():
        driven.play(damaged([row]))
    assert all(min(usage[:4]) >= 0 for usage in driven.seen(Usage))


@on_every_profile
def test_work_without_hooks_is_unguarded(program):
    rows = [row for row in launches(program)[0] if row["channel"] != HOOK]
    driven = Driven(program).play(rows)

    assert driven.events.index(driven.seen(Unguarded)[0]) <= 2 and not driven.driver.enforcement.deny


@on_every_profile
@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        ({"result": {"stopReason": "end_turn"}}, Outcome.AGENT_STOPPED),  # The model has said nothing.
        *(({"result": {"stopReason": why}}, Outcome.AGENT_STOPPED) for why in ("max_tokens", "refusal", "new")),
        ({"error": {"code": -32000, "message": "Who are you?"}}, Outcome.AUTH_FAILED),
        ({"error": {"code": -32603, "message": "Internal error", "data": {"details": "503 No"}}}, Outcome.RATE_LIMITED),
        ({"error": {"code": -32603, "message": "Internal error: it broke"}}, Outcome.AGENT_ERROR),
    ],
)
def test_only_a_last_word_is_a_success(program, outcome, expected):
    talk = Talk(program).prompted()
    talk.answer(**outcome)
    assert [ended.outcome for ended in talk.seen(TurnEnded)] == [expected]


@on_every_profile
def test_another_version_of_the_protocol_gets_no_session(program):
    talk = Talk(program)
    assert talk.answer(result={"protocolVersion": 2}) == []
    assert "version 2" in talk.seen(TurnEnded)[0].detail


@on_every_profile
def test_after_a_cancel_nothing_is_started_or_permitted(program):
    early, late = Talk(program), Talk(program).prompted()
    assert [type(command) for command in early.driver.cancel()] == [CloseInput]
    assert early.answer(result={"protocolVersion": 1}) == []

    late.note(late.driver.cancel())
    assert late.ask_permission() == {"outcome": "cancelled"}


@on_every_profile
@pytest.mark.parametrize(
    "line",
    [b'{"jsonrpc":"2.0","id":7,"method":"fs/write_text_file","params":{}}', b'{"jsonrpc":"2.0","id":7,"method":'],
)
def test_an_unknown_or_unreadable_request_is_not_left_waiting(program, line):
    (reply,) = Talk(program).prompted().feed(STDOUT, parse(line))
    assert (reply.frame["id"], reply.frame["error"]["code"]) == (7, -32601)


@on_every_profile
def test_an_unreadable_hook_is_refused(program):
    (answer,) = Talk(program).prompted().feed(HOOK, parse(b'{"tool') | {TICKET: 2})
    assert "could not read" in json.dumps(answer.frame) and "deny" in json.dumps(answer.frame)


def test_a_turn_that_a_rejection_ends_is_taken_up_again_once():
    talk = Talk("copilot").prompted()
    assert talk.ask_permission() == {"outcome": "selected", "optionId": "id-reject_once"}

    (again,) = talk.answer(result={"stopReason": "end_turn"})
    assert "nobody is here" in again.frame["params"]["prompt"][0]["text"] and not talk.seen(TurnEnded)
    assert talk.answer(result={"stopReason": "end_turn"}) == [] and talk.seen(TurnEnded)


def test_two_accounts_of_the_same_tokens_count_once_and_the_fuller_one_stands():
    tally, step, side = UsageTally(), Usage(100, 10), Usage(7, 3)
    reported = [tally.add(account, usage, None) for account, usage in [("a", step), ("b", step), ("b", side)]]

    assert reported == [[step], [], [side]]
    assert (tally.total(Usage(50, 5), None), tally.total(Usage(207, 13), None)) == ([], [Usage(100, 0)])


def test_settings_may_have_comments_and_trailing_commas():
    assert settings_in('// Mine.\n{"url": "http://a/*b*/,}", /* "x" */ "list": [1,\n],}') == {
        "url": "http://a/*b*/,}",
        "list": [1],
    }
