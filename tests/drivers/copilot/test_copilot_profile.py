"""How Copilot CLI's turns end, from frames in the order in which it sends them."""

import pytest

from guardrun.drivers.base import HOOK, STDOUT, CloseInput
from guardrun.drivers.events import Outcome, TurnEnded
from tests.drivers.acp.test_conversation import Talk


def event(talk, kind, **data):
    params = {"sessionId": "s", "type": kind, "data": data}
    return talk.feed(STDOUT, {"method": "github.com/copilot/sessionEvent", "params": params})


def with_a_server():
    """From here on it answers no prompt, unless that is cancelled."""
    talk, call = Talk("copilot").prompted(), {"sessionId": "s", "toolName": "bash", "toolArgs": {"command": "serve"}}
    talk.feed(HOOK, call)
    talk.feed(HOOK, call | {"toolResult": {"textResultForLlm": "<command started in background with shellId: 0>"}})
    event(talk, "assistant.turn_start")
    return talk


def test_a_failure_ends_the_turn_though_a_server_is_running():
    talk = with_a_server()
    event(talk, "session.error", message="No.", statusCode=401)
    event(talk, "assistant.idle")

    assert [ended.outcome for ended in talk.seen(TurnEnded)] == [Outcome.AUTH_FAILED]
    cancel, close = talk.note(talk.driver.close())
    assert cancel.frame["method"] == "session/cancel" and isinstance(close, CloseInput)


def test_a_turn_that_a_rejection_ends_is_taken_up_again_though_a_server_is_running():
    talk = with_a_server()
    talk.ask_permission()
    (again,) = event(talk, "assistant.idle")
    assert "nobody is here" in again.frame["params"]["prompt"][0]["text"]

    talk.answer(result={"stopReason": "cancelled"})  # The first prompt, which the second has replaced.
    event(talk, "assistant.idle", aborted=True)
    event(talk, "assistant.turn_start")
    event(talk, "assistant.message", content="Done.")
    talk.answer(result={"stopReason": "end_turn"})
    assert talk.seen(TurnEnded) == [TurnEnded(Outcome.FINISHED, "Done.")]
    assert [type(command) for command in talk.driver.close()] == [CloseInput]


@pytest.mark.parametrize(
    ("reasons", "expected"),
    [
        (["length"], Outcome.AGENT_STOPPED),
        (["content_filter"], Outcome.AGENT_STOPPED),
        (["length", "stop"], Outcome.FINISHED),
    ],
)
def test_a_last_answer_that_was_cut_off_is_no_success(reasons, expected):
    talk = Talk("copilot").prompted()
    for reason in reasons:
        event(talk, "assistant.turn_start")
        event(talk, "assistant.usage", finishReason=reason)
        event(talk, "assistant.message", content="First I will")
    talk.answer(result={"stopReason": "end_turn"})

    assert [ended.outcome for ended in talk.seen(TurnEnded)] == [expected]
