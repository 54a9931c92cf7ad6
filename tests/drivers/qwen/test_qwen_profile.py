"""Qwen Code's profile, in process."""

import pytest

from guardrun.drivers.acp import frames
from guardrun.drivers.base import STDOUT
from guardrun.drivers.events import MAIN, Usage
from guardrun.drivers.qwen.tools import tool_call
from tests.drivers.acp.test_conversation import Talk


def test_a_call_that_wants_a_person_does_not_taint_a_later_one_with_its_id():
    talk, call = Talk("qwen").prompted(), {"tool_call_id": "c", "tool_name": "read_file"}
    talk.ask_permission()
    (asked,), (later,) = talk.hook("PreToolUse", **call), talk.hook("PreToolUse", **call)

    assert asked.frame["hookSpecificOutput"]["permissionDecision"] == "deny" and not later.frame


@pytest.mark.parametrize("output", [10, 50])
def test_thinking_counts_once_whether_or_not_the_provider_has_it_in_the_output(output):
    talk = Talk("qwen").prompted()
    usage = {"inputTokens": 100, "outputTokens": output, "thoughtTokens": 40, "totalTokens": 150}
    update = {"sessionUpdate": frames.SAYS, "_meta": {"usage": usage}}
    talk.feed(STDOUT, {"method": frames.UPDATE, "params": {"update": update}})

    assert talk.seen(Usage) == [Usage(100, 50)]


@pytest.mark.parametrize(
    ("args", "escapes"),
    [
        ({}, True),
        ({"run_in_background": False}, False),
        ({"run_in_background": False, "subagent_type": "Fork"}, True),
    ],
)
def test_a_subagent_that_would_go_to_the_background_is_known(args, escapes):
    assert tool_call("c", "agent", args, MAIN).escapes is escapes
