"""Qwen Code, lived in."""

from __future__ import annotations

import json
from pathlib import Path

from guardrun.drivers.common.delivery import hook_output
from guardrun.drivers.scripting.script import Read, Script, Shell, Tool
from tests.support.bench import Bench
from tests.support.lived_in import ASKED, DENIED, HOOKED, MCP_SERVER, READ_PRIVATE, SKILL, Home, hook_that_answers


def _files(bench: Bench) -> dict[Path, str]:
    home = bench.rig.home / ".qwen"
    hook = {"type": "command", "command": hook_that_answers("hooked", hook_output("PreToolUse", deny="No."))}
    user = json.loads((home / "settings.json").read_text()) | {
        "permissions": {"ask": ["Read(./private.txt)", "Bash(touch asked)"]},
        "hooks": {"PreToolUse": [{"hooks": [hook]}]},
        "mcpServers": {"docs": {"command": MCP_SERVER[0], "args": MCP_SERVER[1:]}},
    }
    project = {
        "$version": user["$version"],
        "permissions": {"deny": ["Bash(touch denied)", "Read(./sub/kept.txt)"]},
    }
    return {
        home / "settings.json": json.dumps(user),
        home / "skills/greet/SKILL.md": SKILL,
        bench.workspace / ".qwen/settings.json": json.dumps(project),
    }


def _chores(bench: Bench) -> Script:
    return [
        Tool("get_goal", {}),
        Tool("skill", {"skill": "greet"}),
        Tool("tool_search", {"query": "select:mcp__docs__lookup"}),
        Tool("tool_call", {"name": "mcp__docs__lookup", "arguments": {}}),
        Shell("cd sub"),
        Tool("run_shell_command", {"command": "echo x > ../top.txt", "directory": str(bench.workspace / "sub")}),
    ]


HOME = Home(_files, [READ_PRIVATE, Read("sub/kept.txt"), DENIED, ASKED, HOOKED], _chores, "mcp__docs__lookup")
