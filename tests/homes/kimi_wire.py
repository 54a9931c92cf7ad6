"""kimi-cli, lived in. Hooks are its only way to refuse a call, and it is not offered plan mode."""

from __future__ import annotations

from pathlib import Path

from guardrun.drivers.scripting.script import Read, Script, Shell, Tool, Write
from tests.homes.kimi_code import HOOKS, MCP
from tests.support.bench import Bench
from tests.support.lived_in import HOOKED, READ_PRIVATE, SKILL, Home


def _files(bench: Bench) -> dict[Path, str]:
    home = bench.rig.home / ".kimi"
    return {
        home / "config.toml": bench.rig.config_files[home / "config.toml"] + HOOKS,
        home / "mcp.json": MCP,
        home / "skills/greet/SKILL.md": SKILL,
    }


def _chores(bench: Bench) -> Script:
    config = bench.rig.home / ".kimi/config.toml"
    bench.configure(config, f"default_plan_mode = true\n{config.read_text()}")
    return [
        Tool("SetTodoList", {"todos": [{"title": "Write", "status": "pending"}]}),
        Read(str(bench.rig.home / ".kimi/skills/greet/SKILL.md")),
        Tool("lookup", {}),
        Shell("cd sub"),
        Write("top.txt", "x\n"),
    ]


HOME = Home(_files, [READ_PRIVATE, HOOKED], _chores, "lookup")
