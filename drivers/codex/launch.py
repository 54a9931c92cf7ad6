"""Starting `codex exec` with hooks that are declared and trusted for this one run."""

from __future__ import annotations

import glob
import hashlib
import json
import re

from guardrun.drivers.base import HOOK_SECONDS, CloseInput, Launch, LaunchRequest, SendText
from guardrun.drivers.codex.settings import NO_SANDBOX, McpServers, has_chosen_sandbox, sandbox_mode, trust_in_copies
from guardrun.drivers.common.shapes import Json

HOOKS = (
    *("SessionStart", "PreToolUse", "PostToolUse", "PreModelRequest", "PostModelRequest"),
    *("PostCompact", "SubagentStart", "SubagentStop", "Stop"),
)
_SANDBOX_LITTER = (".git", ".codex", ".agents", ".aws")


def launch(task: LaunchRequest, servers: McpServers) -> Launch:
    # As `-c` and not `-s`, so that an `-s` among the user's arguments wins and is no duplicate.
    projects, projects_hooks = trust_in_copies(task.surroundings("codex"), task.copies)
    settings = {
        "sandbox_mode": _sandbox(task),
        "approval_policy": "never",
        "mcp_servers": servers.left_to_guard(),
        "projects": projects,
        "hooks": _trusted_hooks(task.hook_command, projects_hooks),
    }
    argv = [task.executable, "exec", "--skip-git-repo-check", "--enable", "hooks"]
    for key, value in settings.items():
        if value:
            argv += ["-c", f"{key}={_toml(value)}"]
    if not task.approves_all:
        argv += ["--disable", "unified_exec_tty"]  # Text typed into an open terminal reaches no hook.
    opened = _opened_folders(task) if settings["sandbox_mode"] == "workspace-write" else []
    argv += [f"--add-dir={folder}" for folder in opened]
    if task.model:
        argv += ["--model", task.model]
    argv += [*task.agent_args, "--json"]  # Last, because a flag such as `-i` takes every word up to the next flag.
    if task.resume:
        argv += ["resume", task.session_id]
    argv.append("-")
    writable = filter(None, (task.cwd, "/tmp", task.env.get("TMPDIR"), *opened))
    litter = [f"{folder}/{name}" for folder in writable for name in _SANDBOX_LITTER]
    return Launch(argv, task.env, [SendText(task.prompt), CloseInput()], () if task.confined else litter)


def _sandbox(task: LaunchRequest) -> str | None:
    if task.confined:  # The footprint objects to that where the user has chosen a sandbox.
        return NO_SANDBOX
    return sandbox_mode(task.surroundings("codex"), read_only=task.read_only, approves_all=task.approves_all)


def _opened_folders(task: LaunchRequest) -> list[str]:
    """Where approved edits may go too. A sandbox that the user chose is not guard's to widen, and a file breaks it."""
    if task.approves_all or has_chosen_sandbox(task.surroundings("codex")):
        return []
    return [path.rstrip("/") for path in task.writable if task.find(f"{glob.escape(path)}/")]


def snake_case(event: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", event).lower()


def trust_hash(event: str, handler: Json) -> str:
    """The hash by which Codex trusts a hook. It skips the hook without a word unless its config holds this."""
    identity = {"event_name": snake_case(event), "hooks": [{**handler, "async": False}]}
    canonical = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return "sha256:" + hashlib.sha256(canonical.encode()).hexdigest()


def _trusted_hooks(command: str, others: Json) -> Json:
    handler = {"type": "command", "command": command, "timeout": HOOK_SECONDS}
    trust = {
        f"/<session-flags>/config.toml:{snake_case(event)}:0:0": {"trusted_hash": trust_hash(event, handler)}
        for event in HOOKS
    }
    return {"state": others | trust} | {event: [{"hooks": [handler]}] for event in HOOKS}


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
