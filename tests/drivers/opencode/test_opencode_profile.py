"""opencode's profile and plugin, without opencode."""

import os
import subprocess
from pathlib import Path

import pytest

from guardrun.drivers.acp.driver import FOLLOWED
from guardrun.drivers.base import HOOK
from guardrun.drivers.events import ToolCall, ToolResult
from tests.drivers.acp.test_conversation import Talk
from tests.support.agents import CHECKOUT

TRY_HOOKS = """
const hooks = await Guard({})
for (const name of ["chat.params", "tool.execute.before"])
  await hooks[name]({ model: {} }, {}).then(() => console.log("ran"), () => console.log("refused"))
"""


@pytest.mark.parametrize(("hook", "expected"), [("false", "refused"), ("sed -n ''", "ran")])
def test_the_plugin_loads_without_guard_and_then_lets_nothing_run(tmp_path, hook, expected):
    files = Talk("opencode", hook_command=hook).launch.files
    (plugin,) = (content for path, content in files.items() if Path(path).suffix == ".js")
    (script := tmp_path / "plugin.mjs").write_text(plugin + TRY_HOOKS)
    env = {"PATH": f"{CHECKOUT / '.agents/bin'}:{os.environ['PATH']}"}

    assert subprocess.check_output(["node", script], env=env, text=True).split() == [expected] * 2


@pytest.mark.parametrize(("prompt", "sent"), [(" /health is down", "The task:  /health is down"), ("a/b", "a/b")])
def test_a_task_is_not_taken_for_a_command(prompt, sent):
    assert Talk("opencode", prompt=prompt).prompted().sent[-1]["params"]["prompt"][0]["text"] == sent


def test_subagents_that_each_overflow_once_go_on():
    talk, subagents = Talk("opencode").prompted(), ["a", "b", "c"]
    for session in subagents:
        talk.feed(FOLLOWED, {"event": "error", "sessionID": session, "name": "ContextOverflowError"})
    for session in subagents:
        (answer,) = talk.feed(HOOK, {"hook": "request", "sessionID": session, "agent": "compaction"})
        assert answer.frame is None


def test_calls_of_two_agents_with_one_id_each_get_their_own_result():
    talk, call = Talk("opencode").prompted(), {"callID": "functions.read:0", "tool": "read"}
    for session in "ab":
        talk.feed(HOOK, {"hook": "before", "sessionID": session, **call})
    talk.feed(HOOK, {"hook": "after", "sessionID": "a", "state": {"output": "Text."}, **call})
    talk.feed(FOLLOWED, {"event": "failed", "sessionID": "b", "state": {"error": "No such file."}, **call})

    first, second = (each.id for each in talk.seen(ToolCall))
    assert first != second
    assert [(each.id, each.agent, each.ok) for each in talk.seen(ToolResult)] == [
        (first, "a", True),
        (second, "b", False),
    ]
