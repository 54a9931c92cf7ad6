"""Copilot CLI, lived in. Its settings have no rules for files or commands, so hooks do the refusing."""

from __future__ import annotations

import json
import re
from pathlib import Path

from guardrun.drivers.scripting.script import Read, Request, Script, Shell, Tool, Write, strings_in
from tests.support.bench import Bench
from tests.support.lived_in import ASKED, HOOKED, MCP_SERVER, READ_PRIVATE, SKILL, Home, hook_that_answers

_OUTSIDE = Read("../home/.copilot/mcp-config.json")  # It wants a person for any folder but the workspace.


def _files(bench: Bench) -> dict[Path, str]:
    home = bench.rig.home / ".copilot"
    decisions = {"private.txt": "deny", "hooked": "deny", "asked": "ask"}
    answers = {
        word: {"permissionDecision": said, "permissionDecisionReason": "No."} for word, said in decisions.items()
    }
    hooks = [{"type": "command", "bash": hook_that_answers(word, answer)} for word, answer in answers.items()]
    server = {"type": "local", "command": MCP_SERVER[0], "args": MCP_SERVER[1:], "tools": ["*"]}
    return {
        home / "hooks/mine.json": json.dumps({"version": 1, "hooks": {"preToolUse": hooks}}),
        home / "mcp-config.json": json.dumps({"mcpServers": {"docs": server}}),
        home / "skills/greet/SKILL.md": SKILL,
    }


def _write_plan(request: Request) -> Write:
    folders = (re.search(r"/\S+/session-state/[\w-]+", string) for string in strings_in(request.body))
    return Write(f"{next(filter(None, folders))[0]}/plan.md", "The plan.\n")


def _chores(bench: Bench) -> Script:
    return [
        _write_plan,
        Tool("sql", {"description": "Plan", "query": "INSERT INTO todos (id, title) VALUES ('a', 'Greet')"}),
        Tool("skill", {"skill": "greet"}),
        Tool("docs-lookup", {}),
        Shell("cd sub"),
        Shell("echo x > top.txt"),  # Each command starts in the workspace.
    ]


HOME = Home(_files, [READ_PRIVATE, _OUTSIDE, ASKED, HOOKED], _chores, "docs-lookup")
