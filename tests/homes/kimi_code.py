"""Kimi Code, lived in. It reads `[[permission.rules]]`, but applies none of them, so hooks do the refusing."""

from __future__ import annotations

import json
from pathlib import Path

from guardrun.drivers.common.delivery import hook_output
from guardrun.drivers.scripting.script import Script, Tool, Write
from tests.support.bench import Bench
from tests.support.lived_in import HOOKED, MCP_SERVER, READ_PRIVATE, SKILL, Home, found_in, hook_that_answers

_HOOK_COMMANDS = (
    hook_that_answers("private.txt", hook_output("PreToolUse", deny="No.")),
    "if grep -q hooked; then echo 'Not that.' >&2; exit 2; fi",
)
HOOKS = "".join(f'\n[[hooks]]\nevent = "PreToolUse"\ncommand = {json.dumps(each)}\n' for each in _HOOK_COMMANDS)
MCP = json.dumps({"mcpServers": {"docs": {"command": MCP_SERVER[0], "args": MCP_SERVER[1:]}}})


def _files(bench: Bench) -> dict[Path, str]:
    home = bench.rig.home / ".kimi-code"
    return {
        home / "config.toml": bench.rig.config_files[home / "config.toml"] + HOOKS + '[tools]\ndisabled = ["Grep"]\n',
        home / "mcp.json": MCP,
        home / "skills/greet/SKILL.md": SKILL,
    }


def _chores(bench: Bench) -> Script:
    return [
        Tool("EnterPlanMode", {}),
        lambda request: Write(found_in(request, r"/\S+/plans/[\w-]+\.md"), "The plan.\n"),
        Tool("ExitPlanMode", {}),
        Tool("TodoList", {"todos": [{"title": "Write", "status": "pending"}]}),
        Tool("GetGoal", {}),
        Tool("CronCreate", {"cron": "* * * * *", "prompt": "Go on."}),
        Tool("Skill", {"skill": "greet"}),
        Tool("mcp__docs__lookup", {}),
        Tool("Bash", {"command": "echo x > ../top.txt", "cwd": "sub"}),
    ]


HOME = Home(_files, [READ_PRIVATE, HOOKED, Tool("Grep", {"pattern": "plover"})], _chores, "mcp__docs__lookup")
