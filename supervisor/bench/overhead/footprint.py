"""The memory of a long live run. Run as a module, this is that run's agent, which needs no model and runs no tool."""

from __future__ import annotations

import dataclasses
import json
import os
import shlex
import sys
import threading

import psutil

from guardrun.supervisor.bench import demo
from guardrun.supervisor.bench.launching import run_guarded
from guardrun.supervisor.bench.overhead import session
from guardrun.supervisor.bench.overhead.figures import Figure, Setup
from guardrun.supervisor.bench.rig import SCRIPTED, rigged
from guardrun.supervisor.bench.scripted_agent import VERSION, Faults, Host
from guardrun.supervisor.live.limits.memory import MB

_FLAT = 1.1


def live_run(setup: Setup) -> list[Figure]:
    early, late = setup.size(1000, 20), setup.size(100_000, 200)
    with rigged(SCRIPTED, None, [], files=demo.FILES) as rig:
        command = shlex.join([sys.executable, "-P", "-m", __name__, str(early), str(late)])
        agent = setup.scratch / "claude"
        agent.write_text(f"#!/bin/sh\n[ \"$1\" = --version ] && exec echo '{VERSION} (Claude Code)'\nexec {command}\n")
        agent.chmod(0o700)
        report = run_guarded(dataclasses.replace(rig, agent_path=agent), "Do the task.", {"max_steps": 0})
    if (report["end_reason"], report["tool_calls"]) != ("finished", late):
        raise RuntimeError(f"the run ended after {report['tool_calls']} of {late} calls: {report['detail']}")
    first, last = json.loads(report["final_message"])
    work = f"live run at call {late:,}"
    return [Figure(work, "MB", last, "under", 80), Figure(work, "MB", last, "at most", _FLAT, f"call {early:,}", first)]


def _be_the_agent(early: int, late: int) -> None:
    """Its final answer is the resident size of its keeper and guard together, at both calls."""
    host, sizes = Host("bench", "claude-sonnet-4-6", Faults([])), []
    threading.Thread(target=host.listen, daemon=True).start()
    host.prompts.get()
    host.hook("UserPromptSubmit")
    host.send("system", subtype="init")
    for index in range(late):
        asked, answered = session.exchange(index, os.getcwd())
        call = asked["content"][0]
        host.send("assistant", message=asked)
        host.hook("PreToolUse", tool_name=call["name"], tool_input=call["input"], tool_use_id=call["id"])
        host.send("user", message=answered)
        host.hook("PostToolBatch")
        if index + 1 in (early, late):
            sizes.append(sum(process.memory_info().rss for process in psutil.Process().parents()[:2]) / MB)
    host.send("result", is_error=False, result=json.dumps(sizes))
    host.send("system", subtype="session_state_changed", state="idle")
    host.prompts.get()


if __name__ == "__main__":
    _be_the_agent(*map(int, sys.argv[1:]))
