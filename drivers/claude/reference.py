"""Claude Code as the agent of the demo and the benchmarks. It is the one that every peer speaks."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from pathlib import Path

from guardrun.drivers.claude import sample_session, stand_in
from guardrun.drivers.claude.recipe import MODEL
from guardrun.drivers.claude.recordings import ClaudeReader
from guardrun.drivers.claude.spec import PROGRAM
from guardrun.drivers.common.shapes import Json
from guardrun.drivers.scripting.reference import Reference, Sdk

# Run by the peers' Python. This is the SDK's transport alone, which gives dicts as guard's framer does.
_SDK_READER = """
import asyncio, sys, time
from claude_agent_sdk import ClaudeAgentOptions
from claude_agent_sdk._internal.transport.subprocess_cli import SubprocessCLITransport

async def main():
    transport = SubprocessCLITransport("", ClaudeAgentOptions(cli_path=sys.argv[1]))
    await transport.connect()
    began, lines = time.process_time(), 0
    async for _ in transport.read_messages():
        lines += 1
    print(lines, time.process_time() - began)
    await transport.close()

asyncio.run(main())
"""


def _result_frame(characters: int) -> Json:
    message = sample_session.exchange(1, "/project")[1]
    result = message["content"][0]
    result["content"] = (result["content"] * (1 + characters // len(result["content"])))[:characters]
    return {"type": "user", "message": message, "parent_tool_use_id": None}


def _act(calls: int, after_call: Callable[[int], None], final_answer: Callable[[], str]) -> None:
    """Play the sample session to guard. It needs no model, and runs no tool."""
    host = stand_in.Host("bench", MODEL, stand_in.FaultPlan([]))
    threading.Thread(target=host.listen, daemon=True).start()
    host.prompts.get()
    host.hook("UserPromptSubmit")
    host.send("system", subtype="init")
    for index in range(calls):
        asked, answered = sample_session.exchange(index, os.getcwd())
        call = asked["content"][0]
        host.send("assistant", message=asked)
        host.hook("PreToolUse", tool_name=call["name"], tool_input=call["input"], tool_use_id=call["id"])
        host.send("user", message=answered)
        host.hook("PostToolBatch")
        after_call(index + 1)
    host.send("result", is_error=False, result=final_answer())
    host.send("system", subtype="session_state_changed", state="idle")
    host.prompts.get()


REFERENCE = Reference(
    program=PROGRAM,
    version_line=f"{PROGRAM.tested_version} (Claude Code)",
    stand_in=Path(stand_in.__file__),
    sdk=Sdk("claude-agent-sdk", "claude_agent_sdk", _SDK_READER, {"CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK": "1"}),
    transcript=sample_session.transcript,
    reader=ClaudeReader,
    result_frame=_result_frame,
    act=_act,
)
