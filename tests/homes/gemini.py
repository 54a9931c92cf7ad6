"""Gemini CLI, lived in. Each of its commands starts in the workspace, or in the folder that the call names."""

from __future__ import annotations

import json
from pathlib import Path

from guardrun.drivers.scripting.script import Script, Tool, Write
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
)

_POLICY = "".join(
    f'[[rule]]\ntoolName = "{tool}"\n{match}\ndecision = "{decision}"\npriority = 100\n'
    for tool, match, decision in (
        ("read_file", 'argsPattern = "private.txt"', "deny"),
        ("run_shell_command", f'commandPrefix = "{DENIED.command}"\nmodes = ["default"]', "deny"),
        ("run_shell_command", f'commandPrefix = "{ASKED.command}"', "ask_user"),
        ("run_shell_command", 'commandPrefix = "touch allowed"', "allow"),
    )
)


def settings_with(bench: Bench, word: str, decision: str, **more: object) -> dict[Path, str]:
    """The user's settings, with a hook that decides so about calls that have the word in them."""
    path = bench.rig.home / ".gemini/settings.json"
    hook = {"type": "command", "command": hook_that_answers(word, {"decision": decision, "reason": "No."})}
    settings = json.loads(bench.rig.config_files[path]) | {"hooks": {"BeforeTool": [{"hooks": [hook]}]}} | more
    return {path: json.dumps(settings, indent=2)}


def _files(bench: Bench) -> dict[Path, str]:
    home = bench.rig.home / ".gemini"
    servers = {"docs": {"command": MCP_SERVER[0], "args": MCP_SERVER[1:]}}
    return settings_with(bench, "hooked", "deny", mcpServers=servers) | {
        home / "policies/mine.toml": _POLICY,
        home / "skills/greet/SKILL.md": SKILL,
        home / "trustedFolders.json": json.dumps({str(bench.workspace): "TRUST_FOLDER"}),
        bench.workspace / ".gemini/settings.json": json.dumps({"tools": {"exclude": ["glob"]}}),
    }


def _chores(bench: Bench) -> Script:
    return [
        Tool("enter_plan_mode", {}),
        Write("first.md", "A plan.\n"),
        lambda request: Write(found_in(request, r"/[\w/.-]+/plans") + "/plan.md", "The plan.\n"),
        Tool("exit_plan_mode", {"plan_filename": "plan.md"}),
        lambda request: Write(found_in(request, r"/[\w/.-]+/memory/MEMORY\.md"), "A note.\n"),
        Tool("write_todos", {"todos": [{"description": "Write", "status": "pending"}]}),
        Tool("activate_skill", {"name": "greet"}),
        Tool("mcp_docs_lookup", {}),
        Tool("run_shell_command", {"command": "echo x > ../top.txt", "dir_path": "sub"}),
    ]


_REFUSED = [READ_PRIVATE, DENIED, ASKED, HOOKED, Tool("glob", {"pattern": "*"})]
HOME = Home(_files, _REFUSED, _chores, "mcp_docs_lookup", headless=("--skip-trust", "--prompt"))
