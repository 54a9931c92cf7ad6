import json
import os
import time
from pathlib import Path

import pytest

from guardrun.supervisor.discovery.agents import identified
from guardrun.supervisor.discovery.processes import AgentProcess, harness_of
from tests.support.command import guard
from tests.support.hooks import Played
from tests.support.transcripts import Claude, start_agent

__all__ = ["guard", "start_agent"]


@pytest.mark.parametrize(
    ("argv", "harness"),
    [
        (["claude"], "claude"),
        (["/opt/bin/claude.exe", "-p", "hi"], "claude"),
        (["node", "/usr/lib/node_modules/@openai/codex/bin/codex.js"], "codex"),
        (["node", "--max-old-space-size=9", "/usr/bin/gemini"], "gemini"),
        (["Kimi Code", "", ""], "kimi"),
        (["/v/bin/python3.13", "/v/bin/kimi"], "kimi"),
        (["openclaw-gateway"], "openclaw"),
        (["vim", "claude"], None),
        (["node", "server.js", "codex"], None),
        (["claude", "mcp", "serve"], None),
        (["guard", "hook", "--harness", "claude"], None),
        (["python"], None),
        ([], None),
    ],
)
def test_what_is_an_agent(argv, harness):
    assert harness_of(argv) == harness


def test_agents_in_one_project_are_told_apart(guard, start_agent):
    assert "No agent is running" in guard("ps").out
    os.utime(Claude(name="stale").path, (0, 0))
    holder = start_agent(holding=Claude(name="held").path)
    named, fresh, other = start_agent("claude", "--resume=named"), start_agent(), start_agent("codex")
    start_agent("editor")
    Claude(name="named"), Claude(name="fresh"), Played(name="named").prompt()
    rows = json.loads(guard("ps", "--json").out)
    assert {row["pid"]: (row["session_id"], row["session_guessed"], row["guarded"]) for row in rows} == {
        holder: ("held", False, False),
        named: ("named", False, True),
        fresh: ("fresh", True, False),
        other: (None, False, False),
    }
    assert {row["workspace"] for row in rows} == {os.getcwd()}
    assert "fresh?" in guard("ps").out


def test_without_proof_start_times_decide(guard):
    now = time.time()
    Claude(name="second", at=now - 50), Claude(name="first", at=now - 500), Claude(name="supervised", at=now - 55)
    pids = (2**30, 2**30 + 1)  # Beyond any real one.
    running = [
        AgentProcess(pid, "claude", str(Path.cwd()), now - age, (), (), False)
        for pid, age in zip(pids, (510, 60), strict=True)
    ]
    agents = identified(running, [{"status": "ended", "session_id": "supervised"}], [], os.environ)
    assert [agent.session_id for agent in agents] == ["first", "second"]
