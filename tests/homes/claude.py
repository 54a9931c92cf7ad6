"""Claude Code, lived in."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path

from guardrun.drivers.common.delivery import hook_output
from guardrun.drivers.common.shapes import Json
from guardrun.drivers.scripting.script import Read, Script, Shell, Tool, Write, strings_in
from tests.support.bench import Bench
from tests.support.lived_in import (
    ASKED,
    DENIED,
    HOOKED,
    MCP_SERVER,
    READ_PRIVATE,
    SKILL,
    Home,
    found_in,
    hook_that_answers,
    tools_in,
)

_HOOK_ASKS = Shell("touch doubted")
_SKILL = SKILL.replace("description:", "allowed-tools: Bash(touch *)\ndescription:") + "!`touch by-the-skill`\n"


def _files(bench: Bench) -> dict[Path, str]:
    asking = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}}
    commands = hook_that_answers("hooked", hook_output("PreToolUse", deny="No.")), hook_that_answers("doubted", asking)
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": command} for command in commands]}]}
    user = {"permissions": {"ask": ["Read(./private.txt)"]}, "hooks": hooks, "enableAllProjectMcpServers": True}
    server = {"command": MCP_SERVER[0], "args": MCP_SERVER[1:]}
    return {
        bench.rig.home / ".claude/settings.json": json.dumps(user),
        bench.rig.home / ".claude/skills/greet/SKILL.md": _SKILL,
        bench.workspace / ".claude/settings.json": json.dumps(
            {"permissions": {"deny": ["Bash(touch denied)", "Read(./sub/kept.txt)"]}}
        ),
        bench.workspace / ".claude/settings.local.json": json.dumps({"permissions": {"ask": ["Bash(touch asked)"]}}),
        bench.workspace / ".mcp.json": json.dumps({"mcpServers": {"docs": server}}),
    }


def _chores(bench: Bench) -> Script:
    return [
        Tool("EnterPlanMode", {}),
        lambda request: Write(found_in(request, r"/\S+/plans/[\w-]+\.md"), "The plan.\n"),
        Tool("ExitPlanMode", {}),
        lambda request: Write(found_in(request, r"/\S+/projects/[\w-]+/memory/") + "note.md", "A note.\n"),
        Tool("Skill", {"skill": "greet"}),
        Tool("mcp__docs__lookup", {}),
        Tool("ScheduleWakeup", {"delaySeconds": 60, "reason": "The build.", "prompt": "Go on."}),
        Tool("TaskCreate", {"subject": "Write", "description": "The file."}),
        Shell("cd sub"),
        Shell("echo x > ../top.txt"),
    ]


def _offered(body: Json) -> Iterator[str]:
    yield from tools_in(body)
    for string in strings_in(body["messages"]):  # Most are only named, until the model asks for them.
        if found := re.search(r"deferred tools are now available.*:\n((?:\w+\n)+)", string):
            yield from found[1].split()


HOME = Home(
    _files,
    [READ_PRIVATE, Read("sub/kept.txt"), DENIED, ASKED, Shell(f"mkdir sub/x && {ASKED.command}"), HOOKED, _HOOK_ASKS],
    _chores,
    "mcp__docs__lookup",
    _offered,
)
