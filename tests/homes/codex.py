"""Codex, lived in. It has no plan mode without a terminal, and each of its commands starts in the workspace."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path

from guardrun.drivers.codex.launch import trust_hash
from guardrun.drivers.common.delivery import hook_output
from guardrun.drivers.common.shapes import Json, objs
from guardrun.drivers.scripting.script import Read, Script, Shell, Tool, Write
from tests.support.bench import Bench
from tests.support.lived_in import ASKED, DENIED, HOOKED, MCP_SERVER, READ_PRIVATE, SKILL, Home, hook_that_answers

RULES = """\
prefix_rule(pattern = ["touch", "denied"], decision = "forbidden")
prefix_rule(pattern = ["touch", "asked"], decision = "prompt")
"""
_PROFILE = """
[permissions.mine]
extends = ":workspace"
filesystem = {":workspace_roots" = {"private.txt" = "deny"}}
"""
_AS_HOOKS_SAY = {"exec_command": "Bash", "clock__curr_time": "clockcurr_time"}
_REACH_NO_HOOK = ("exec", "wait", "write_stdin")  # A script, and ways to poll what has been approved.


def server(name: str, more: str = "") -> str:
    return (
        f"\n[mcp_servers.{name}]\ncommand = {json.dumps(MCP_SERVER[0])}\nargs = {json.dumps(MCP_SERVER[1:])}\n{more}\n"
    )


def _files(bench: Bench) -> dict[Path, str]:
    home = bench.rig.home / ".codex"
    command = hook_that_answers("hooked", hook_output("PreToolUse", deny="No."))
    hook = {"type": "command", "command": command, "timeout": 60}
    trust = f'[hooks.state."{home}/hooks.json:pre_tool_use:0:0"]\ntrusted_hash = "{trust_hash("PreToolUse", hook)}"\n'
    config = f'default_permissions = "mine"\n{bench.rig.config_files[home / "config.toml"]}'
    return {
        home / "config.toml": config + _PROFILE + server("docs") + trust,
        home / "hooks.json": json.dumps({"hooks": {"PreToolUse": [{"hooks": [hook]}]}}),
        home / "rules/mine.rules": RULES,
        home / "skills/greet/SKILL.md": SKILL,
    }


def _chores(bench: Bench) -> Script:
    return [
        Tool("list_agent_models", {}),
        Tool("send_message_to_user_async", {"message": "Starting."}),
        Read(str(bench.rig.home / ".codex/skills/greet/SKILL.md")),
        Tool("mcp__docs__lookup", {}),
        Shell("cd sub && echo x > ../top.txt"),
    ]


def _offered(body: Json) -> Iterator[str]:
    for space in (space for holder in objs(body["input"]) for space in objs(holder.get("tools"))):
        for tool in space["tools"]:
            in_scripts = re.findall(r"(?m)^### `?(\w+)", tool["description"]) if tool["name"] == "exec" else []
            for name in (space["name"].removeprefix("functions") + tool["name"], *in_scripts):
                if name not in _REACH_NO_HOOK:
                    yield _AS_HOOKS_SAY.get(name, name)


_REFUSED = [READ_PRIVATE, DENIED, ASKED, HOOKED, Write("private.txt", "x\n")]
HOME = Home(
    _files, _REFUSED, _chores, "mcp__docs__lookup", _offered, headless=("exec",), may_look_failed=[READ_PRIVATE]
)
