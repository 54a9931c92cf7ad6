"""opencode, lived in."""

from __future__ import annotations

import json
import os
from pathlib import Path

from guardrun.drivers.scripting.script import Script, Shell, Tool
from tests.support.bench import Bench
from tests.support.lived_in import ASKED, DENIED, MCP_SERVER, READ_PRIVATE, SKILL, Home
from tests.support.tools import fake_program


def _files(bench: Bench) -> dict[Path, str]:
    # It lists a skill's files with ripgrep, and would download that.
    bench.env["PATH"] += os.pathsep + str(fake_program(bench.rig.root / "bin", "rg", "exit 0").parent)
    home = bench.rig.home / ".config/opencode"
    user = json.loads((home / "opencode.json").read_text()) | {
        "permission": {"read": {"*private.txt": "ask"}, "bash": {"touch asked": "ask"}},
        "experimental": {"continue_loop_on_deny": True},  # Or without guard the first rejection would end its run.
        "mcp": {"docs": {"type": "local", "command": MCP_SERVER}},
    }
    project = {"$schema": user["$schema"], "permission": {"bash": {"touch denied": "deny"}}, "plugin": []}
    return {
        home / "opencode.json": json.dumps(user),
        home / "skills/greet/SKILL.md": SKILL,
        bench.workspace / "opencode.json": json.dumps(project),
    }


def _chores(bench: Bench) -> Script:
    return [
        Tool("todowrite", {"todos": [{"content": "Greet", "status": "pending", "priority": "high"}]}),
        Tool("skill", {"name": "greet"}),
        Tool("docs_lookup", {}),
        Shell("cd sub"),
        Tool("bash", {"command": "echo x > ../top.txt", "workdir": "sub"}),
    ]


HOME = Home(_files, [READ_PRIVATE, DENIED, ASKED], _chores, "docs_lookup")
